package page

// roomMessages is what the page says of an opening and of entering, in one language.
type roomMessages struct {
	EarlyHeading, RandomOrder, OpensIn, DrawnHeading, Drawn string
	EnteredHeading, Entered, NotLeft                        string
}

var roomLanguages = map[string]*roomMessages{
	"en": {
		EarlyHeading:   "It is not open yet",
		RandomOrder:    "Everyone who is here at the opening gets a random place in the queue.",
		OpensIn:        "Opens in",
		DrawnHeading:   "It has opened",
		Drawn:          "Your place will be shown shortly.",
		EnteredHeading: "You were let in",
		Entered:        "If this link is a download, look for it in your browser’s downloads.",
		NotLeft:        "The site could not be reached, so you may still be in the queue.",
	},
	"de": {
		EarlyHeading:   "Noch nicht geöffnet",
		RandomOrder:    "Wer zur Öffnung hier ist, erhält einen zufälligen Platz in der Warteschlange.",
		OpensIn:        "Öffnet in",
		DrawnHeading:   "Jetzt geöffnet",
		Drawn:          "Ihr Platz wird in Kürze angezeigt.",
		EnteredHeading: "Sie wurden eingelassen",
		Entered:        "Falls dieser Link ein Download ist, finden Sie ihn in den Downloads Ihres Browsers.",
		NotLeft:        "Die Website war nicht erreichbar. Möglicherweise sind Sie noch in der Warteschlange.",
	},
	"fr": {
		EarlyHeading:   "Ce n’est pas encore ouvert",
		RandomOrder:    "Toutes les personnes présentes à l’ouverture reçoivent une place au hasard dans la file.",
		OpensIn:        "Ouverture dans",
		DrawnHeading:   "C’est ouvert",
		Drawn:          "Votre place s’affichera sous peu.",
		EnteredHeading: "L’accès vous a été accordé",
		Entered:        "Si ce lien est un téléchargement, vous le trouverez dans les téléchargements de votre navigateur.",
		NotLeft:        "Le site est injoignable : vous êtes peut-être encore dans la file d’attente.",
	},
	"es": {
		EarlyHeading:   "Todavía no está abierto",
		RandomOrder:    "Quienes estén aquí en la apertura recibirán un puesto al azar en la cola.",
		OpensIn:        "Abre en",
		DrawnHeading:   "Ya está abierto",
		Drawn:          "Su puesto aparecerá en breve.",
		EnteredHeading: "Se le ha dado acceso",
		Entered:        "Si este enlace es una descarga, búsquela en las descargas de su navegador.",
		NotLeft:        "No se pudo conectar con el sitio, así que puede que siga en la cola.",
	},
	"ja": {
		EarlyHeading:   "まだ開始していません",
		RandomOrder:    "開始時刻にこのページを開いている方の順番は、抽選で決まります。",
		OpensIn:        "開始まで",
		DrawnHeading:   "開始しました",
		Drawn:          "まもなく順番が表示されます。",
		EnteredHeading: "入場しました",
		Entered:        "このリンクがダウンロードの場合は、ブラウザのダウンロード一覧をご確認ください。",
		NotLeft:        "サイトに接続できなかったため、まだ順番待ちが続いている可能性があります。",
	},
}
