// Package apps tests the gate in front of apps that have their own login, or
// none: small mock ones, and Gitea and JupyterLab in a real browser.
package apps
