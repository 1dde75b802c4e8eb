package server

import (
	"bytes"
	"cmp"
	"encoding/json"
	"maps"
	"reflect"
	"strings"

	"github.com/invopop/jsonschema"

	"example.com/sched/agent/api"
	"example.com/sched/dag/access"
)

// These are the parts of OpenAPI 3.1 that the API needs.
type (
	openAPI struct {
		OpenAPI string `json:"openapi"`
		Info    struct {
			Title       string `json:"title"`
			Version     string `json:"version"`
			Description string `json:"description"`
		} `json:"info"`
		Paths      map[string]map[string]operation `json:"paths"`
		Components struct {
			Schemas         jsonschema.Definitions `json:"schemas"`
			SecuritySchemes json.RawMessage        `json:"securitySchemes"`
		} `json:"components"`
	}
	operation struct {
		Summary     string                `json:"summary"`
		Parameters  []parameter           `json:"parameters,omitempty"`
		RequestBody *payload              `json:"requestBody,omitempty"`
		Responses   map[string]payload    `json:"responses"`
		Security    []map[string][]string `json:"security"`
		Role        access.Role           `json:"x-role,omitempty"`
		Scope       scope                 `json:"x-scope"`
	}
	parameter struct {
		Name        string             `json:"name"`
		In          string             `json:"in"`
		Description string             `json:"description,omitempty"`
		Required    bool               `json:"required,omitempty"`
		Schema      *jsonschema.Schema `json:"schema"`
	}
	payload struct {
		Description string           `json:"description,omitempty"`
		Content     map[string]media `json:"content"`
	}
	media struct {
		Schema *jsonschema.Schema `json:"schema,omitempty"`
	}
)

// option describes a parameter that an endpoint names with `with`.
func option(name string) parameter {
	p := parameter{Name: name, In: "query", Schema: &jsonschema.Schema{Type: "string"}}
	switch name {
	case "version", "count", "since", "limit":
		p.Schema.Type = "integer"
	case "attention", "brief", "joined":
		p.Schema.Type = "boolean"
	case "namespace":
		p.Description = "The namespace of names without one. It also narrows a list."
	case "param":
		p.Description, p.Schema = "NAME=value", &jsonschema.Schema{Type: "array", Items: p.Schema}
	case idempotencyKey:
		p.In, p.Description = "header", "The same key gives the same run."
	}
	return p
}

func (s *Server) openAPI(*call) ([]byte, error) {
	doc := &openAPI{OpenAPI: "3.1.0", Paths: map[string]map[string]operation{}}
	doc.Info.Title, doc.Info.Version = "sched", cmp.Or(s.cfg.Version, "unknown")
	doc.Info.Description = "Durations are nanoseconds. x-role is the least role that an operation takes, and x-scope says where."
	doc.Components.Schemas = jsonschema.Definitions{}
	doc.Components.SecuritySchemes = json.RawMessage(`{"key":{"type":"http","scheme":"bearer"}}`)
	for _, r := range s.routes() {
		method, path, _ := strings.Cut(r.pattern, " ")
		if doc.Paths[path] == nil {
			doc.Paths[path] = map[string]operation{}
		}
		doc.Paths[path][strings.ToLower(method)] = doc.operation(&r, path)
	}
	data, err := json.MarshalIndent(doc, "", "  ")
	return bytes.ReplaceAll(data, []byte(`"#/$defs/`), []byte(`"#/components/schemas/`)), err
}

func (doc *openAPI) operation(r *route, path string) operation {
	const plain = "application/json"
	op := operation{Summary: r.summary, Role: r.role, Scope: r.scope, Security: []map[string][]string{}, Responses: map[string]payload{
		"200":     {"Done", map[string]media{cmp.Or(r.media, plain): {doc.schema(r.out)}}},
		"default": {"Failed", map[string]media{plain: {doc.schema(reflect.TypeFor[api.Error]())}}},
	}}
	if r.in != nil && r.in != reflect.TypeFor[none]() {
		op.RequestBody = &payload{Content: map[string]media{plain: {doc.schema(r.in)}}}
	}
	for part := range strings.SplitSeq(path, "/") {
		if name := strings.Trim(part, "{}"); name != part {
			op.Parameters = append(op.Parameters, parameter{Name: name, In: "path", Required: true, Schema: &jsonschema.Schema{Type: "string"}})
		}
	}
	if r.scope != public {
		op.Security = append(op.Security, map[string][]string{"key": {}})
	}
	if r.scope != public && r.scope != ofCluster {
		op.Parameters = append(op.Parameters, option("namespace"))
	}
	for _, name := range r.options {
		op.Parameters = append(op.Parameters, option(name))
	}
	return op
}

// schema adds the types that it refers to to the components. No field is marked
// as required, since a request may leave out any, and a later version may add more.
func (doc *openAPI) schema(t reflect.Type) *jsonschema.Schema {
	switch t {
	case nil:
		return nil
	case reflect.TypeFor[none]():
		return &jsonschema.Schema{Type: "object"}
	}
	schema := (&jsonschema.Reflector{Anonymous: true, AllowAdditionalProperties: true, RequiredFromJSONSchemaTags: true}).ReflectFromType(t)
	maps.Copy(doc.Components.Schemas, schema.Definitions)
	schema.Version, schema.Definitions = "", nil
	doc.allowNull(t, map[reflect.Type]bool{})
	return schema
}

// allowNull marks the fields that encoding/json writes as null when they are nil.
func (doc *openAPI) allowNull(t reflect.Type, seen map[reflect.Type]bool) {
	for t.Kind() == reflect.Pointer || t.Kind() == reflect.Slice {
		t = t.Elem()
	}
	object := doc.Components.Schemas[t.Name()]
	if t.Kind() != reflect.Struct || object == nil || seen[t] {
		return
	}
	seen[t] = true
	for _, field := range reflect.VisibleFields(t) {
		doc.allowNull(field.Type, seen)
		name := field.Tag.Get("json") // one with omitempty matches no property
		if property, ok := object.Properties.Get(name); ok && property.AnyOf == nil && field.Type.Kind() == reflect.Pointer {
			object.Properties.Set(name, &jsonschema.Schema{AnyOf: []*jsonschema.Schema{property, {Type: "null"}}})
		}
	}
}
