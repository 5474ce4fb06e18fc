/* All the tests in one process, so that they share one browser. */

import './flame.js';
import './lists.js';
import './selecting.js';
import './extremes.js';
import './speedscope.js';
