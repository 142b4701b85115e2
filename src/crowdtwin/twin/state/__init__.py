"""The plain data that the engine's parts share: inputs, figures and memory."""
