import js from "@eslint/js";
import globals from "globals";

export default [
  js.configs.recommended,
  { files: ["**/componentize.js", "tests/web/*.js", "plugins/*.js", "host/release/*.cjs"], languageOptions: { globals: globals.node } },
  { files: ["sdk/js/fusebox.js"], languageOptions: { globals: globals["shared-node-browser"] } },
  // The page's files are joined into one script. tsc checks the names that they share.
  {
    files: ["host/src/report/html/scripts/*.js"],
    languageOptions: { sourceType: "script", globals: globals.browser },
    rules: { "no-undef": "off", "no-unused-vars": ["error", { vars: "local" }] },
  },
];
