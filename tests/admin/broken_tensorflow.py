"""Stand-ins for a TensorFlow that is installed but cannot be imported."""

import os

# What TensorFlow 2.22 does beside NumPy 2.6.
RAISES = "raise AttributeError(\"'builtin_function_or_method' object has no attribute '_tf_api_names'\")"
# A native library that ends the process, as on a processor that lacks the instructions it was built for.
CRASHES = "import os; os._exit(132)"


def with_tensorflow(source, folder):
    """The environment in which a command and its workers run `source` on `import tensorflow`."""
    package = folder / "stubs" / "tensorflow"
    package.mkdir(parents=True)
    (package / "__init__.py").write_text(source)
    return {"PYTHONPATH": os.pathsep.join([str(package.parent), os.environ["PYTHONPATH"]])}
