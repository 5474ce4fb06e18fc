/* A small profile whose every figure can be worked out by eye: 100 samples of 10 ms.
 *
 *                          [walk 10]
 *                          [walk 20     ]     [sys_write 10]
 *     [parse 40           ][walk 30          ][write 25        ]
 *     [main 100                                                    ]
 */

import { KINDS } from './harness.js';

export const MAIN = 'app/Main.main';
export const PARSE = 'app/Parser.parse';
export const WALK = 'app/Tree.walk';

const worker = { tid: 102, thread: 'worker' };

export const EXAMPLE = [
    { frames: [MAIN], count: 5 },
    { frames: [MAIN, [PARSE, KINDS.interpreted]], count: 10 },
    { frames: [MAIN, [PARSE, KINDS.compiled]], count: 30 },
    { frames: [MAIN, WALK], count: 10 },
    { frames: [MAIN, WALK, WALK], count: 10 },
    { frames: [MAIN, WALK, WALK, WALK], count: 10, ...worker },
    { frames: [MAIN, 'write'], count: 15, ...worker },
    { frames: [MAIN, 'write', ['sys_write', KINDS.kernel]], count: 10, ...worker },
];

export const EXAMPLE_STACKS = {
    main: 5,
    'main;parse': 40,
    'main;walk': 10,
    'main;walk;walk': 10,
    'main;walk;walk;walk': 10,
    'main;write': 15,
    'main;write;sys_write': 10,
};

/** Against this, parse doubled its share, walk halved its own, and `gone` went. */
export const EXAMPLE_BASE = [
    { frames: [MAIN, PARSE], count: 40, tid: 7 },
    { frames: [MAIN, WALK], count: 120, tid: 7 },
    { frames: [MAIN, 'gone'], count: 40, tid: 7 },
];

/** The example in two processes, and an event besides. In the second, walk has a fifth as much. */
export const TWO_PROCESSES = [
    ...EXAMPLE,
    { frames: [MAIN, WALK], count: 6, pid: 200, process: 'other', tid: 201, ms: 990 },
    { frames: [MAIN, 'grow'], event: 'alloc', count: 3, weight: 3 << 20 },
];
