"""The language server. The event loop keeps the editor's texts, and one worker thread analyses them."""
