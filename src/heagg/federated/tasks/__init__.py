"""What a federation can train. A module that defines `TASK` is a task of that name."""
