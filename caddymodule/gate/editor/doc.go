// Package editor reads what requests and replies say about an app's editor: whether a request
// opens one, which of a browser's editors sent a save, and whether a reply shows the editor again.
// The app is unchanged and says none of this outright. So in doubt, each answer is the one
// that loses no text.
package editor
