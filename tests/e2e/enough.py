"""Records for longer, until a test has the samples that it needs:

    for take in enough.takes():
        with recording(jvm):
            use_cpu(jvm, 0.5 * take.scale)
        stacks = collapsed()
        assert_nothing_is_wrong(stacks)
        take.needs(stacks.holding("rare").total(), 100)

Only a shortage brings another take. An assertion in the loop holds for every take, so a wrong stack
is never recorded away.
"""

import time

DEADLINE_SECONDS = 180
# Without a bound, a fault that loses nearly all samples would pass.
SCALES = (1, 2, 4, 8, 16)


class Take:
    def __init__(self, scale):
        self.scale = scale
        self.shortages = []

    def needs(self, count, least, what="samples"):
        """Returns whether there are enough."""
        if count < least:
            self.shortages.append(f"{count:g} of {least:g} {what}")
        return count >= least


def takes():
    deadline = time.monotonic() + DEADLINE_SECONDS
    for scale in SCALES:
        take = Take(scale)
        yield take
        if not take.shortages:
            return
        if time.monotonic() > deadline:
            break
    raise AssertionError(f"at {scale} times the usual length, only {', '.join(take.shortages)}")
