"""What runs beside a hand-written training loop: timm's helpers, weight averages, environments, buffers."""
