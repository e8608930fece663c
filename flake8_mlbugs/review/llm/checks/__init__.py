"""What a remark must get past before it is reported."""
