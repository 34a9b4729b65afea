const js = require("@eslint/js");

module.exports = [{
	languageOptions: { sourceType: "script" },
	rules: {
		...js.configs.recommended.rules,
		// The gate joins these files in one scope, so only tsc can tell which names exist.
		"no-undef": "off",
		"no-unused-vars": ["error", { vars: "local" }],
		"no-empty": ["error", { allowEmptyCatch: true }],
		"no-shadow": "error",
		"no-var": "error",
		"prefer-const": ["error", { destructuring: "all" }],
	},
}];
