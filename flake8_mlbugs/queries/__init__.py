"""All that a rule may ask. Each package here is a door: rules import from it, not from its modules."""
