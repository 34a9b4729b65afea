// Package presence is the browser's side of knowing who is really there: the script that a
// gate adds to the app's pages, the tickets that its reports carry, and the cookies by
// which the gate tells a person's requests from those that a page sends by itself.
//
// A page carries nothing about its user, so that caches may keep it. The script begins by
// naming its page's URL, and gets a [Ticket] for each gate that applies there. Its later
// reports show that ticket, so they need neither the app nor Caddy's routes. Only the reply to a
// form has its tickets in the tag, since its gates may have gone by the form's body.
package presence
