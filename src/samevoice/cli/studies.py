from samevoice.cli.arguments import Commands


def add_commands(commands: Commands) -> None:
    pass
