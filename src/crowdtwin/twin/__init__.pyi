from crowdtwin import *  # noqa: F403
