package submit

import (
	"encoding/json"
	"reflect"
	"strings"
	"unicode/utf8"

	"github.com/alecthomas/kong"
)

func newParser(flags any) (*kong.Kong, error) {
	return kong.New(flags, kong.NoDefaultHelp(), kong.WithHyphenPrefixedParameters(true))
}

// SetDefaults gives the struct that flags points to the defaults in its tags.
func SetDefaults(flags any) error {
	parser, err := newParser(flags)
	if err != nil {
		return err
	}
	parsed, err := kong.Trace(parser, nil)
	if err != nil {
		return err
	}
	return parsed.Reset()
}

// parseFlags reads a job's own flags, as its command line would.
func parseFlags(flags any, args []string) error {
	parser, err := newParser(flags)
	if err == nil {
		_, err = parser.Parse(args)
	}
	if err != nil {
		return &UsageError{err}
	}
	return nil
}

// Flags returns a pointer to the job's flags: a copy of given, which is the
// flags struct or a pointer to it, or else what args and the defaults say.
func (d *Definition) Flags(given any, args []string) (any, error) {
	flags := d.NewFlags()
	if given == nil {
		return flags, parseFlags(flags, args)
	}
	to, from := reflect.ValueOf(flags).Elem(), reflect.Indirect(reflect.ValueOf(given))
	switch {
	case len(args) > 0:
		return nil, Usagef("give the flags of %s as a struct or as arguments, not both", d.Name)
	case !from.IsValid() || from.Type() != to.Type():
		return nil, Usagef("the flags of %s are a %s, not a %T", d.Name, to.Type(), given)
	}
	to.Set(from)
	return flags, nil
}

// FlagNames lists the job's own flags.
func (d *Definition) FlagNames() (names []string) {
	if parser, err := newParser(d.NewFlags()); err == nil {
		for _, flag := range parser.Model.Flags {
			names = append(names, flag.Name)
		}
	}
	return names
}

// SideFiles lists the files and folders that flags name.
func (d *Definition) SideFiles(flags any) []string {
	return append(namesOfType(flags, d.FileType), namesOfType(flags, d.TreeType)...)
}

// memberOf returns the tag "member" of the flag that names a side file, given the flags' stored form.
func (d *Definition) memberOf(stored json.RawMessage, name string) string {
	flags := d.NewFlags()
	if json.Unmarshal(stored, flags) != nil {
		return ""
	}
	for field, value := range reflect.ValueOf(flags).Elem().Fields() {
		if value.Type() == d.FileType && value.String() == name {
			return field.Tag.Get("member")
		}
	}
	return ""
}

func namesOfType(flags any, kind reflect.Type) (names []string) {
	eachString(reflect.ValueOf(flags), func(v reflect.Value) {
		if v.Type() == kind && v.String() != "" {
			names = append(names, v.String())
		}
	})
	return names
}

// encodeFlags returns the stored form of flags, in which the addresses of side
// files have lost their tokens, and those files' full names by their stored ones.
func (d *Definition) encodeFlags(flags any) (json.RawMessage, map[string]string, error) {
	var bad []string
	eachString(reflect.ValueOf(flags), func(v reflect.Value) {
		if !utf8.ValidString(v.String()) {
			bad = append(bad, v.String())
		}
	})
	if len(bad) > 0 {
		return nil, nil, Usagef("the value %q is not UTF-8, which an option must be; if it names a file, rename that", bad[0])
	}
	// The round trip makes a copy that shares nothing with the caller's.
	stored := d.NewFlags()
	text, err := json.Marshal(flags)
	if err == nil {
		err = json.Unmarshal(text, stored)
	}
	if err != nil {
		return nil, nil, Usagef("the flags of %s cannot be stored, since JSON cannot hold one of their values: %w", d.Name, err)
	}
	files := map[string]string{}
	for _, name := range namesOfType(stored, d.FileType) {
		files[withoutToken(name)] = name
	}
	eachString(reflect.ValueOf(stored), func(v reflect.Value) {
		if (v.Type() == d.FileType || v.Type() == d.TreeType) && v.CanSet() {
			v.SetString(withoutToken(v.String()))
		}
	})
	text, err = json.Marshal(stored)
	return text, files, err
}

func eachString(v reflect.Value, visit func(reflect.Value)) {
	switch v.Kind() {
	case reflect.String:
		visit(v)
	case reflect.Pointer:
		eachString(v.Elem(), visit)
	case reflect.Slice, reflect.Array:
		for i := range v.Len() {
			eachString(v.Index(i), visit)
		}
	case reflect.Struct:
		for field, value := range v.Fields() {
			if field.IsExported() || field.Anonymous {
				eachString(value, visit)
			}
		}
	}
}

// withoutToken drops the query of an account's address, which is where a SAS token stands.
func withoutToken(name string) string {
	if scheme, _, isAddress := strings.Cut(name, "://"); isAddress && !strings.EqualFold(scheme, "az") {
		name, _, _ = strings.Cut(name, "?")
	}
	return name
}
