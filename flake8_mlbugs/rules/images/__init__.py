"""Images, their masks, and the files that they come from."""
