package values

import (
	"encoding/json"
	"html"
	"strings"
	"unicode/utf8"

	"example.com/sched/dag"
)

// The content types that a body can be recognised as.
const (
	typeJSON = "application/json"
	typeForm = "application/x-www-form-urlencoded"
	typeXML  = "application/xml"
	typeText = "text/plain; charset=utf-8"
)

// bodyType is the syntax of a body: what its Content-Type says, or else what
// its written text looks like. No value has a say in it.
func bodyType(text string, refs []ref, declared string) string {
	declared, _, _ = strings.Cut(strings.ToLower(declared), ";")
	shape := strings.TrimSpace(sketch(text, refs, "0"))
	key, _, hasKey := strings.Cut(shape, "=")
	switch {
	case strings.Contains(declared, "json") || looksLikeJSON(shape):
		return typeJSON
	case strings.Contains(declared, "xml") || strings.Contains(declared, "html"):
		return typeXML
	case strings.Contains(declared, "x-www-form-urlencoded"):
		return typeForm
	case declared == "" && hasKey && key != "" && all(key, isNameRune) && !strings.ContainsAny(shape, " \t\r\n"):
		return typeForm
	}
	return typeText
}

func looksLikeJSON(shape string) bool {
	if shape == "" || shape[0] != '{' && shape[0] != '[' {
		return false
	}
	rest := strings.TrimSpace(shape[1:])
	return strings.HasPrefix(rest, `"`) || strings.HasPrefix(rest, "{") ||
		shape[0] == '{' && strings.HasPrefix(rest, "0") || json.Valid([]byte(shape))
}

// bodySpot is the position of a reference in a body.
type bodySpot int

const (
	verbatim bodySpot = iota
	inJSONString
	asJSONKey
	asJSONValue
	inForm
	inMarkup
)

func placeInBody(text string, refs []ref, kind string) (spots []bodySpot, errs []*Error) {
	spots = make([]bodySpot, len(refs))
	var quoted, cdata bool
	var escape int // how much of a JSON escape is still to come
	at := 0
	for i, r := range refs {
		between := text[at:r.start]
		at = r.end
		var refusal string
		switch kind {
		case typeJSON:
			quoted, escape = jsonState(between, quoted)
			before := strings.TrimRight(text[:r.start], " \t\r\n")
			after := strings.TrimLeft(text[r.end:], " \t\r\n")
			alone := (before == "" || strings.ContainsAny(before[len(before)-1:], "{[:,")) &&
				(after == "" || strings.ContainsAny(after[:1], "}]:,"))
			switch {
			case escape > 0:
				refusal = "would complete the backslash escape before it; remove or double the backslash"
			case quoted:
				spots[i] = inJSONString
			case r.kind != valueRef:
			case !alone:
				refusal = "is only part of a JSON value; put the whole of it in double quotes"
			case strings.HasPrefix(after, ":"):
				spots[i] = asJSONKey
			default:
				spots[i] = asJSONValue
			}
		case typeForm:
			if r.kind == valueRef || strings.HasSuffix(between, "=") {
				spots[i] = inForm
			}
			if inPercentEscape(between) {
				refusal = "would complete the % escape before it; write %25 for a percent sign"
			}
		case typeXML:
			if open, shut := strings.LastIndex(between, "<![CDATA["), strings.LastIndex(between, "]]>"); open != shut {
				cdata = open > shut
			}
			if cdata {
				refusal = "stands in CDATA, where nothing can be escaped; remove the CDATA around it"
			} else if len(strings.TrimSpace(text)) > r.end-r.start {
				spots[i] = inMarkup
			}
		}
		if refusal != "" && r.kind == valueRef && !r.own() {
			errs = append(errs, r.fault("%s", refusal))
		}
	}
	return spots, errs
}

// jsonState reads on through JSON text, and says whether it ends inside a
// string and how many characters of an escape are then missing.
func jsonState(text string, quoted bool) (bool, int) {
	if !strings.Contains(text, `\`) {
		return quoted != (strings.Count(text, `"`)%2 == 1), 0
	}
	for i := 0; i < len(text); i++ {
		switch {
		case text[i] == '"':
			quoted = !quoted
		case text[i] == '\\' && quoted:
			if i++; i < len(text) && text[i] == 'u' {
				i += 4
			}
			if i >= len(text) {
				return quoted, i - len(text) + 1
			}
		}
	}
	return quoted, 0
}

func checkBody(text string, refs []ref, request *dag.HTTP) []*Error {
	var declared string
	if request != nil {
		for _, h := range request.Headers {
			if strings.EqualFold(h.Name, "Content-Type") {
				declared = h.Value
			}
		}
	}
	_, errs := placeInBody(text, refs, bodyType(text, refs, declared))
	return errs
}

// Body fills a request's body. declared is its Content-Type, or "", and
// contentType is the one to send if there is none.
func (f *Filler) Body(text, declared string) (body, contentType string, err error) {
	refs := f.scan(text)
	contentType = bodyType(text, refs, declared)
	spots, errs := placeInBody(text, refs, contentType)
	if len(errs) > 0 {
		return "", "", errs[0]
	}
	multipart := strings.HasPrefix(strings.ToLower(declared), "multipart/")
	body, err = splice(text, refs, func(i int, r ref) (string, error) {
		s, err := f.resolve(r)
		if err != nil {
			return "", err
		}
		if contentType == typeJSON && !utf8.ValidString(s) {
			return "", r.fault("is not UTF-8 text, which JSON cannot carry")
		}
		if multipart && r.kind == valueRef && strings.Contains("\n"+s, "\n--") {
			return "", r.fault("has a line that starts with --, which could end a part of the multipart body")
		}
		switch spots[i] {
		case inJSONString:
			return JSONEscape(s), nil
		case asJSONValue:
			if json.Valid([]byte(s)) && s == strings.TrimSpace(s) && s[0] != '"' {
				return s, nil
			}
			fallthrough
		case asJSONKey:
			return `"` + JSONEscape(s) + `"`, nil
		case inForm:
			return percentEncode(s), nil
		case inMarkup:
			return html.EscapeString(s), nil
		}
		return s, nil
	})
	return body, contentType, err
}

// JSONEscape is s as it stands between the quotes of a JSON string.
func JSONEscape(s string) string {
	if all(s, func(c rune) bool { return ' ' <= c && c <= '~' && c != '"' && c != '\\' }) {
		return s
	}
	var b strings.Builder
	enc := json.NewEncoder(&b)
	enc.SetEscapeHTML(false)
	_ = enc.Encode(s) // every string can be encoded
	return b.String()[1 : b.Len()-len("\"\n")]
}
