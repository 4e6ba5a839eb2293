"""How much memory this process may use."""

from pathlib import Path

import psutil


def memory_limit(system: Path = Path("/")) -> int:
    """The least of the machine's memory and the limits of this process's control groups, in bytes."""
    found: list[int] = [psutil.virtual_memory().total]
    own_groups = system / "proc/self/cgroup"
    for line in own_groups.read_text().splitlines() if own_groups.exists() else ():
        _, controllers, name = line.split(":", 2)
        # Version 2 has one tree with no controller's name, and version 1 a tree for each.
        if not controllers or "memory" in controllers.split(","):
            root, group = system / "sys/fs/cgroup" / controllers, Path(name.lstrip("/"))
            for folder in (group, *group.parents):
                file = root / folder / ("memory.limit_in_bytes" if controllers else "memory.max")
                if file.exists() and (text := file.read_text().strip()).isdecimal():
                    found.append(int(text))
    return min(found)
