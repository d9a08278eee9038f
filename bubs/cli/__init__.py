"""The `bubs` command. Commands import Keras and other large libraries only when they run."""
