"""The facts behind an explanation: the chain of objects that one depends on, and what happened to it lately."""
