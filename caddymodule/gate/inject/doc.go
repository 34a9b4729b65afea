// Package inject adds one script tag to the pages of an app, and changes nothing else
// that the app sends. It knows nothing of seats.
//
// Put a [Writer] in front of the app for each request of which [OpensPage] is true, and
// close it when the app has returned. The Writer holds the start of an HTML reply until
// it has found the place for the tag and has read the page's own policy, and then lets
// the rest stream. Whenever it is in doubt, the reply goes on exactly as the app sent it.
package inject
