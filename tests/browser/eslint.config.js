/* Run from the project's root, as `make lint-js` does. */

import js from '@eslint/js';
import globals from 'globals';

export default [
    js.configs.recommended,
    {
        languageOptions: { ecmaVersion: 2022, globals: globals.browser },
        rules: {
            curly: 'error',
            eqeqeq: 'error',
            'max-lines-per-function': ['error', 60],
            'no-eval': 'error',
            'no-shadow': 'error',
            'no-var': 'error',
            'prefer-const': 'error',
        },
    },
    { files: ['tests/**'], languageOptions: { globals: globals.node } },
];
