"""One module for each command. Each has `add_parser(commands)`, and imports its heavy parts when it runs."""
