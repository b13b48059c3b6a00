"""The commands as Python functions. Ray is imported only when more than one worker is wanted."""
