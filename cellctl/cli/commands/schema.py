from cellctl.cli.app import app


@app.command()
def schema() -> None:
    """Print the station file's JSON Schema, which gives editors completion and help."""
    from cellctl.settings.schema import schema_text

    print(schema_text(), end="")
