"""The entry point of a Space: serves the page and the API for the model that the variable MODEL names."""

import os
import shlex
import sys

from indicator_bert.cli import main

if __name__ == "__main__":
    if not os.environ.get("MODEL"):
        sys.exit("Set the environment variable MODEL to a model's Hub id or directory.")
    # A Space is reached from outside its container. Anywhere else, the app listens on the loopback interface.
    host = "0.0.0.0" if "SPACE_ID" in os.environ else "127.0.0.1"
    options = shlex.split(os.environ.get("SERVE_OPTIONS", ""))
    sys.exit(main(["serve", os.environ["MODEL"], "--host", host, "--port", os.environ.get("PORT", "7860"), *options]))
