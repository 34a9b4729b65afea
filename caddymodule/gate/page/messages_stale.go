package page

// staleMessages is all that the page of a stale save says, in one language, beside the form.
type staleMessages struct {
	Heading, Changed, ChangedByYou, MaybeChanged, Advice string
	SavedBy, SavedAt                                     string
	OpenCurrent, Overwrite, Warning, ThenReload, Failed  string
}

//nolint:misspell // The checker knows only English.
var staleLanguages = map[string]*staleMessages{
	"en": {
		Heading:      "Your text was not saved",
		Changed:      "Someone else has saved this since you opened it.",
		ChangedByYou: "You have saved this from another tab or device since you opened it here.",
		MaybeChanged: "This may have been saved from another editor since you opened it.",
		Advice:       "Compare the two versions, and copy your changes into the current one.",
		SavedBy:      "Saved by",
		SavedAt:      "Saved at",
		OpenCurrent:  "Open the current version in a new tab",
		Overwrite:    "Overwrite it with my text",
		Warning:      "Overwriting discards the changes in the current version.",
		ThenReload:   "After choosing to overwrite, reload this page to send your text.",
		Failed:       "That did not work. Please try again.",
	},
	"de": {
		Heading:      "Ihr Text wurde nicht gespeichert",
		Changed:      "Jemand anderes hat dies gespeichert, seit Sie es geöffnet haben.",
		ChangedByYou: "Sie haben dies in einem anderen Tab oder auf einem anderen Gerät gespeichert, seit Sie es hier geöffnet haben.",
		MaybeChanged: "Dies wurde möglicherweise in einem anderen Editor gespeichert, seit Sie es geöffnet haben.",
		Advice:       "Vergleichen Sie beide Fassungen und übertragen Sie Ihre Änderungen in die aktuelle.",
		SavedBy:      "Gespeichert von",
		SavedAt:      "Gespeichert am",
		OpenCurrent:  "Aktuelle Fassung in neuem Tab öffnen",
		Overwrite:    "Mit meinem Text überschreiben",
		Warning:      "Beim Überschreiben gehen die Änderungen der aktuellen Fassung verloren.",
		ThenReload:   "Laden Sie diese Seite nach dem Klick auf Überschreiben neu, um Ihren Text zu senden.",
		Failed:       "Das hat nicht geklappt. Bitte versuchen Sie es erneut.",
	},
	"fr": {
		Heading:      "Votre texte n’a pas été enregistré",
		Changed:      "Quelqu’un d’autre a enregistré ce document depuis que vous l’avez ouvert.",
		ChangedByYou: "Vous avez enregistré ce document dans un autre onglet ou sur un autre appareil depuis que vous l’avez ouvert ici.",
		MaybeChanged: "Ce document a peut-être été enregistré dans un autre éditeur depuis que vous l’avez ouvert.",
		Advice:       "Comparez les deux versions et reportez vos modifications dans la version actuelle.",
		SavedBy:      "Enregistré par",
		SavedAt:      "Enregistré le",
		OpenCurrent:  "Ouvrir la version actuelle dans un nouvel onglet",
		Overwrite:    "La remplacer par mon texte",
		Warning:      "Le remplacement efface les modifications de la version actuelle.",
		ThenReload:   "Après avoir choisi de la remplacer, rechargez cette page pour envoyer votre texte.",
		Failed:       "Cela n’a pas fonctionné. Veuillez réessayer.",
	},
	"es": {
		Heading:      "Su texto no se ha guardado",
		Changed:      "Otra persona ha guardado este documento desde que usted lo abrió.",
		ChangedByYou: "Usted ha guardado este documento en otra pestaña o dispositivo desde que lo abrió aquí.",
		MaybeChanged: "Puede que este documento se haya guardado en otro editor desde que usted lo abrió.",
		Advice:       "Compare las dos versiones y copie sus cambios en la actual.",
		SavedBy:      "Guardado por",
		SavedAt:      "Guardado el",
		OpenCurrent:  "Abrir la versión actual en una pestaña nueva",
		Overwrite:    "Sobrescribirla con mi texto",
		Warning:      "Al sobrescribir se pierden los cambios de la versión actual.",
		ThenReload:   "Después de elegir sobrescribir, recargue esta página para enviar su texto.",
		Failed:       "No ha funcionado. Inténtelo de nuevo.",
	},
	"ja": {
		Heading:      "テキストは保存されませんでした",
		Changed:      "この文書を開いた後に、ほかの人が保存しました。",
		ChangedByYou: "ここで開いた後に、別のタブまたは端末から保存されています。",
		MaybeChanged: "この文書を開いた後に、別の編集画面から保存された可能性があります。",
		Advice:       "2つの版を比べて、変更を現在の版にコピーしてください。",
		SavedBy:      "保存した人",
		SavedAt:      "保存日時",
		OpenCurrent:  "現在の版を新しいタブで開く",
		Overwrite:    "自分のテキストで上書きする",
		Warning:      "上書きすると、現在の版の変更は失われます。",
		ThenReload:   "上書きを選んだ後、このページを再読み込みするとテキストが送信されます。",
		Failed:       "うまくいきませんでした。もう一度お試しください。",
	},
}
