"""Nothing undoes these changes, so each run has a process of its own."""


def replace(owner, **stand_ins):
    for name, stand_in in stand_ins.items():
        getattr(owner, name)  # A name that has gone would leave the real thing in use.
        setattr(owner, name, stand_in)


def around(owner, name, wrapper):
    """The wrapper gets the real function, and then the arguments."""
    real = getattr(owner, name)
    replace(owner, **{name: lambda *arguments, **options: wrapper(real, *arguments, **options)})
