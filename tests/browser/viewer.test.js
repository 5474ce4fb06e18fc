/* All the tests in one process, so that they share one browser. */

import './flame.js';
import './lists.js';
import './selecting.js';
import './findings.js';
import './heatmap.js';
import './stalls.js';
import './searching.js';
import './moving.js';
import './keys.js';
import './names.js';
import './quality.js';
import './sharing.js';
import './extremes.js';
import './speedscope.js';
