from tests.backends import *  # noqa: F403
