package report

import (
	_ "embed"
	"html/template"
	"io"
	"sync"
)

//go:embed report.html
var pageSource string

var pageTemplate = sync.OnceValue(func() *template.Template {
	functions := template.FuncMap{"count": formatCount[int64], "round": round}
	return template.Must(template.New("report").Funcs(functions).Parse(pageSource))
})

// page is what the template sees.
type page struct{ *Report }

// WriteHTML writes the report as one page that has no script and loads nothing.
func (r *Report) WriteHTML(w io.Writer) error { return pageTemplate().Execute(w, page{r}) }
