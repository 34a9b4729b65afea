package page

import "cmp"

// Subject is what a gate's resource is to its visitors, which decides the words for it.
type Subject uint8

// The subjects.
const (
	Seats Subject = iota
	// Document is what a lock guards.
	Document
	// Account has a seat for each of its devices.
	Account
)

// subjectMessages replace the messages that speak of seats.
type subjectMessages struct {
	Heading, Taken, Free, Watching, Unavailable string
	LostIdle, LostTakeover, LostMaxHold         string
}

//nolint:misspell // The checker knows only English.
var subjectWords = map[string]map[Subject]subjectMessages{
	"en": {
		Document: {
			Free: "Nobody else is editing this now.", Watching: "This page will say when you can edit", Unavailable: "Editing is not possible just now.",
			LostIdle: "Your lock ended while you were idle.", LostTakeover: "Your lock was taken over.", LostMaxHold: "Your time with the lock was up.",
		},
		Account: {
			Heading: "Too many devices", Taken: "This account is in use on too many other devices.", Free: "You can use the account on this device now.",
			Watching: "This page will say when you can continue", LostIdle: "Another device took this one's place while it was idle.", LostTakeover: "Another device has taken over.",
		},
	},
	"de": {
		Document: {
			Free: "Niemand sonst bearbeitet dies gerade.", Watching: "Diese Seite meldet, wenn Sie bearbeiten können", Unavailable: "Bearbeiten ist gerade nicht möglich.",
			LostIdle: "Ihre Sperre endete, während Sie inaktiv waren.", LostTakeover: "Ihre Sperre wurde übernommen.", LostMaxHold: "Ihre Zeit mit der Sperre ist abgelaufen.",
		},
		Account: {
			Heading: "Zu viele Geräte", Taken: "Dieses Konto wird auf zu vielen anderen Geräten verwendet.", Free: "Sie können das Konto jetzt auf diesem Gerät verwenden.",
			Watching: "Diese Seite meldet, wenn Sie fortfahren können", LostIdle: "Ein anderes Gerät hat dieses abgelöst, während es inaktiv war.", LostTakeover: "Ein anderes Gerät hat übernommen.",
		},
	},
	"fr": {
		Document: {
			Free: "Personne d’autre ne modifie ce document.", Watching: "Cette page indiquera quand vous pourrez modifier", Unavailable: "La modification est impossible pour l’instant.",
			LostIdle: "Votre verrou a pris fin pendant votre inactivité.", LostTakeover: "Votre verrou a été repris.", LostMaxHold: "La durée de votre verrou est écoulée.",
		},
		Account: {
			Heading: "Trop d’appareils", Taken: "Ce compte est utilisé sur trop d’autres appareils.", Free: "Vous pouvez maintenant utiliser le compte sur cet appareil.",
			Watching: "Cette page indiquera quand vous pourrez continuer", LostIdle: "Un autre appareil a remplacé celui-ci pendant son inactivité.", LostTakeover: "Un autre appareil a pris le relais.",
		},
	},
	"es": {
		Document: {
			Free: "Nadie más está editando esto ahora.", Watching: "Esta página le avisará cuando pueda editar", Unavailable: "Ahora mismo no es posible editar.",
			LostIdle: "Su bloqueo terminó durante su inactividad.", LostTakeover: "Otra persona ha tomado su bloqueo.", LostMaxHold: "Se agotó el tiempo de su bloqueo.",
		},
		Account: {
			Heading: "Demasiados dispositivos", Taken: "Esta cuenta se está usando en demasiados dispositivos.", Free: "Ya puede usar la cuenta en este dispositivo.",
			Watching: "Esta página le avisará cuando pueda continuar", LostIdle: "Otro dispositivo sustituyó a este mientras estaba inactivo.", LostTakeover: "Otro dispositivo ha tomado el relevo.",
		},
	},
	"ja": {
		Document: {
			Free: "現在、ほかに編集している人はいません。", Watching: "編集できるようになると、このページでお知らせします", Unavailable: "現在、編集できません。",
			LostIdle: "操作がなかったため、ロックが解除されました。", LostTakeover: "ロックがほかの人に引き継がれました。", LostMaxHold: "ロックの制限時間が過ぎました。",
		},
		Account: {
			Heading: "端末数の上限に達しています", Taken: "このアカウントは、ほかの端末で上限まで使用されています。", Free: "この端末でアカウントを使用できます。",
			Watching: "続行できるようになると、このページでお知らせします", LostIdle: "操作がない間に、別の端末に切り替わりました。", LostTakeover: "別の端末に切り替わりました。",
		},
	},
}

type variant struct {
	lang    string
	subject Subject
}

// variants are made once, since a page's skeleton is found by the address of its messages.
var variants = func() map[variant]*messages {
	all := map[variant]*messages{}
	for _, plain := range languages {
		for subject, own := range subjectWords[plain.Lang] {
			m := *plain
			m.FullHeading, m.LockedHeading = cmp.Or(own.Heading, m.FullHeading), cmp.Or(own.Heading, m.LockedHeading)
			m.AllTaken, m.InUse = cmp.Or(own.Taken, m.AllTaken), cmp.Or(own.Taken, m.InUse)
			m.SeatFree, m.Watching, m.Unavailable = own.Free, own.Watching, cmp.Or(own.Unavailable, m.Unavailable)
			m.LostIdle, m.LostTakeover, m.LostMaxHold = own.LostIdle, own.LostTakeover, cmp.Or(own.LostMaxHold, m.LostMaxHold)
			all[variant{m.Lang, subject}] = &m
		}
	}
	return all
}()

func (m *messages) about(subject Subject) *messages {
	if subject == Seats {
		return m
	}
	return variants[variant{m.Lang, subject}]
}
