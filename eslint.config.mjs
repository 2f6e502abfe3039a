import js from "@eslint/js";
import globals from "globals";

export default [
  js.configs.recommended,
  {
    linterOptions: { reportUnusedDisableDirectives: "error" },
    rules: {
      eqeqeq: "error",
      "no-eval": "error",
      "no-implied-eval": "error",
      "no-new-func": "error",
      "no-var": "error",
      "prefer-const": "error",
    },
  },
  { files: ["tests/programs/**/*.js"], languageOptions: { globals: globals.node } },
  { files: ["agent/node/*.js"], languageOptions: { sourceType: "commonjs", globals: globals.node } },
  {
    // Plain scripts that are joined into one page. tsc sees them together, so it is the one that
    // checks the names that they share.
    files: ["web/**/*.js"],
    languageOptions: { sourceType: "script", globals: globals.browser },
    rules: {
      "no-undef": "off",
      "no-unused-vars": ["error", { vars: "local" }],
      "no-restricted-properties": [
        "error",
        ...["innerHTML", "outerHTML", "insertAdjacentHTML"].map((property) => ({
          property,
          message: "Names in a profile are untrusted: use textContent.",
        })),
      ],
    },
  },
];
