from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")

# Files with few but long tests. They start first, so that no worker is left running one of them alone.
LONG = (
    "test_gpu.py",
    "test_command.py",
    "test_kills.py",
    "test_warmup.py",
    "test_api_fuzzing.py",
    "test_outage.py",
    "test_end_to_end.py",
    "test_full_disk.py",
    "test_live.py",
    "test_live_soak.py",
)


def pytest_collection_modifyitems(items):
    items.sort(key=lambda item: item.path.name not in LONG)
