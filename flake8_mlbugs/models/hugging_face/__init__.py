"""Hugging Face's libraries: datasets, transformers, PEFT, TRL and diffusers."""
