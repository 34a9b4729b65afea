package page

// panelMessages is what a panel says beyond the waiting page's messages, in one language.
type panelMessages struct {
	IdleHeading, Idle, MaxHoldHeading, MaxHold string
	GoneHeading, Kept, Hide, Show              string
}

// panelWords has an entry for each of the languages.
//
//nolint:misspell // The checker knows only English.
var panelWords = map[string]panelMessages{
	"en": {
		IdleHeading:    "Are you still there?",
		Idle:           "Someone is waiting. Press a key, move the pointer or touch the page to keep your seat.",
		MaxHoldHeading: "Your time is nearly up",
		MaxHold:        "Someone is waiting, and will get your seat. Save your work now.",
		GoneHeading:    "You have no seat right now",
		Kept:           "Keep this page open, and what you typed will stay in it.",
		Hide:           "Look at the page",
		Show:           "Details",
	},
	"de": {
		IdleHeading:    "Sind Sie noch da?",
		Idle:           "Jemand wartet. Drücken Sie eine Taste, bewegen Sie den Zeiger oder berühren Sie die Seite, um Ihren Platz zu behalten.",
		MaxHoldHeading: "Ihre Zeit ist fast um",
		MaxHold:        "Jemand wartet und erhält Ihren Platz. Speichern Sie jetzt Ihre Arbeit.",
		GoneHeading:    "Sie haben gerade keinen Platz",
		Kept:           "Lassen Sie diese Seite geöffnet, dann bleiben Ihre Eingaben erhalten.",
		Hide:           "Seite ansehen",
		Show:           "Details",
	},
	"fr": {
		IdleHeading:    "Êtes-vous toujours là ?",
		Idle:           "Quelqu’un attend. Appuyez sur une touche, déplacez le pointeur ou touchez la page pour garder votre place.",
		MaxHoldHeading: "Votre temps est presque écoulé",
		MaxHold:        "Quelqu’un attend et va recevoir votre place. Enregistrez votre travail maintenant.",
		GoneHeading:    "Vous n’avez pas de place pour l’instant",
		Kept:           "Gardez cette page ouverte, et ce que vous avez saisi y restera.",
		Hide:           "Voir la page",
		Show:           "Détails",
	},
	"es": {
		IdleHeading:    "¿Sigue ahí?",
		Idle:           "Alguien está esperando. Pulse una tecla, mueva el puntero o toque la página para conservar su plaza.",
		MaxHoldHeading: "Su tiempo está a punto de agotarse",
		MaxHold:        "Alguien está esperando y recibirá su plaza. Guarde su trabajo ahora.",
		GoneHeading:    "Ahora mismo no tiene plaza",
		Kept:           "Mantenga esta página abierta y lo que ha escrito seguirá en ella.",
		Hide:           "Ver la página",
		Show:           "Detalles",
	},
	"ja": {
		IdleHeading:    "まだご利用中ですか？",
		Idle:           "お待ちの方がいます。席を保つには、キーを押すか、ポインターを動かすか、画面に触れてください。",
		MaxHoldHeading: "まもなく利用時間が終わります",
		MaxHold:        "お待ちの方に席を譲ります。今すぐ作業を保存してください。",
		GoneHeading:    "現在、席がありません",
		Kept:           "このページを開いたままにすれば、入力した内容は残ります。",
		Hide:           "ページを見る",
		Show:           "詳細",
	},
}
