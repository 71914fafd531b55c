"""The steps. Each module declares its own, and loads the library only when one runs, so that --help is quick."""
