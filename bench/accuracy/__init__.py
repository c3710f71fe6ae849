"""The tables of docs/model.md."""
