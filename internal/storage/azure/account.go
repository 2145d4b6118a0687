package azure

import (
	"cmp"
	"encoding/base64"
	"errors"
	"fmt"
	"net"
	"net/url"
	"slices"
	"strings"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore"

	"github.com/whorl-mr/whorl/internal/storage"
)

// Azurite's account. Its key is published, and the same everywhere.
const (
	emulatorName = "devstoreaccount1"
	emulatorKey  = "Eby8vdM02xNOcqFlqUwJPLlmEtlCDXJ1OUzFT50uSRZ6IFsuFq2UVErCz4I6tq/K1SZFPTOtr/KBHBeksoGMGw=="
)

// account has at most one of key, sas and token.
type account struct {
	name               string
	blob, queue, table string // endpoints, without a query or a final slash
	key, sas           string
	token              azcore.TokenCredential
}

// No error here quotes what it was given: a mistyped secret escapes redaction.
func parseAccount(spec string) (account, error) {
	spec = strings.Trim(spec, " \t\r\n\"'")
	scheme, _, isURL := strings.Cut(spec, "://")
	if isURL && !strings.Contains(scheme, "=") {
		return parseAccountURL(spec)
	}
	if !strings.Contains(spec, "=") {
		return account{}, errors.New("the storage is not a connection string (AccountName=...;AccountKey=... or UseDevelopmentStorage=true), " +
			"postgres://USER@HOST/DATABASE or an account's URL (https://NAME.blob.core.windows.net); if it is a folder, start it with ./")
	}
	a, err := parseConnectionString(spec)
	if err != nil {
		return a, fmt.Errorf("bad connection string: %w", err)
	}
	return a, nil
}

func parseAccountURL(spec string) (account, error) {
	u, err := url.Parse(spec)
	if err == nil && u.Scheme == "https" && u.User == nil && strings.Trim(u.Path, "/") == "" {
		if name, suffix, ok := splitHost(u.Host); ok {
			a := account{name: name}
			a.blob, a.queue, a.table = "https://"+name+".blob."+suffix, "https://"+name+".queue."+suffix, "https://"+name+".table."+suffix
			a.sas, err = parseSAS(u.RawQuery)
			return a, err
		}
	}
	return account{}, errors.New("an account's URL is https://NAME.blob.core.windows.net, with no container; other endpoints need a connection string, " +
		"and a database's URL starts with postgres://")
}

// splitHost takes apart a host of Azure Storage: name.service.suffix, where a
// DNS zone may come after the name.
func splitHost(host string) (name, suffix string, ok bool) {
	for _, suffix := range []string{"core.windows.net", "core.usgovcloudapi.net", "core.chinacloudapi.cn", "storage.azure.net"} {
		for _, service := range []string{".blob.", ".dfs.", ".queue.", ".table."} {
			if name, ok := strings.CutSuffix(strings.ToLower(host), service+suffix); ok && name != "" {
				return name, suffix, true
			}
		}
	}
	return "", "", false
}

func parseSAS(query string) (string, error) {
	query = strings.TrimPrefix(query, "?")
	if values, err := url.ParseQuery(query); query != "" && (err != nil || values.Get("sig") == "") {
		return "", errors.New("the SAS token has no signature (in a shell, put quotes around it)")
	}
	return query, nil
}

var settingNames = []string{
	"AccountName", "AccountKey", "SharedAccessSignature", "DefaultEndpointsProtocol", "EndpointSuffix",
	"BlobEndpoint", "QueueEndpoint", "TableEndpoint", "FileEndpoint", "UseDevelopmentStorage", "DevelopmentStorageProxyUri",
	"BlobSecondaryEndpoint", "QueueSecondaryEndpoint", "TableSecondaryEndpoint", "FileSecondaryEndpoint",
}

func parseSettings(spec string) (map[string]string, error) {
	settings := map[string]string{}
	for i, setting := range strings.Split(spec, ";") {
		if strings.TrimSpace(setting) == "" {
			continue
		}
		name, text, ok := strings.Cut(setting, "=")
		known := slices.IndexFunc(settingNames, func(known string) bool { return strings.EqualFold(known, strings.TrimSpace(name)) })
		if !ok || known < 0 {
			return nil, fmt.Errorf("setting %d is none of %s (if the storage is a folder, start it with ./)", i+1, strings.Join(settingNames[:10], ", "))
		}
		name, text = settingNames[known], strings.TrimSpace(text)
		if text == "" || (settings[name] != "" && settings[name] != text) {
			return nil, fmt.Errorf("%s is empty or given twice; give it once, with a value", name)
		}
		settings[name] = text
	}
	return settings, nil
}

func useEmulator(settings map[string]string) error {
	if !strings.EqualFold(settings["UseDevelopmentStorage"], "true") {
		return errors.New("UseDevelopmentStorage can only be true; for an account in Azure, leave it out")
	}
	proxy, err := url.Parse(cmp.Or(settings["DevelopmentStorageProxyUri"], "http://127.0.0.1"))
	if err != nil || proxy.Host == "" {
		return errors.New("DevelopmentStorageProxyUri is not a URL; write it as http://HOST")
	}
	name := cmp.Or(settings["AccountName"], emulatorName)
	settings["AccountName"], settings["AccountKey"] = name, cmp.Or(settings["AccountKey"], emulatorKey)
	for setting, port := range map[string]string{"BlobEndpoint": "10000", "QueueEndpoint": "10001", "TableEndpoint": "10002"} {
		settings[setting] = cmp.Or(settings[setting], proxy.Scheme+"://"+net.JoinHostPort(proxy.Hostname(), port)+"/"+name)
	}
	return nil
}

func parseConnectionString(spec string) (account, error) {
	settings, err := parseSettings(spec)
	if err == nil && settings["UseDevelopmentStorage"] != "" {
		err = useEmulator(settings)
	}
	if err != nil {
		return account{}, err
	}
	a := account{name: settings["AccountName"], key: settings["AccountKey"]}
	if a.sas, err = parseSAS(settings["SharedAccessSignature"]); err != nil {
		return a, err
	}
	switch _, keyErr := base64.StdEncoding.DecodeString(a.key); {
	case a.key == "" && a.sas == "":
		return a, errors.New("it has no AccountKey or SharedAccessSignature (in a shell, put quotes around it; to sign in, give the account's URL)")
	case a.key != "" && a.sas != "":
		return a, errors.New("it has both AccountKey and SharedAccessSignature; remove one")
	case keyErr != nil:
		return a, errors.New("AccountKey is not base64; was it cut short?")
	case a.key != "" && a.name == "":
		return a, errors.New("it has no AccountName; add AccountName=NAME before the key")
	case len(a.name) > 24 || strings.Trim(a.name, "abcdefghijklmnopqrstuvwxyz0123456789") != "":
		return a, errors.New("AccountName is not valid; give the name alone, of up to 24 lower-case letters and digits")
	}
	var errs [3]error
	a.blob, errs[0] = endpoint(settings, "Blob")
	a.queue, errs[1] = endpoint(settings, "Queue")
	a.table, errs[2] = endpoint(settings, "Table")
	return a, cmp.Or(errs[:]...)
}

func endpoint(settings map[string]string, service string) (string, error) {
	address := settings[service+"Endpoint"]
	if address == "" {
		// Beside an emulator's endpoint, the default would be a stranger's account in Azure.
		given := cmp.Or(settings["BlobEndpoint"], settings["QueueEndpoint"], settings["TableEndpoint"])
		suffix := cmp.Or(settings["EndpointSuffix"], "core.windows.net")
		if settings["AccountName"] == "" || (given != "" && !strings.Contains(given, "."+suffix)) {
			return "", fmt.Errorf("it has no %sEndpoint; add it, since Whorl needs blobs, queues and tables", service)
		}
		address = cmp.Or(settings["DefaultEndpointsProtocol"], "https") + "://" + settings["AccountName"] + "." + strings.ToLower(service) + "." + suffix
	}
	u, err := url.Parse(address)
	if err != nil || (u.Scheme != "http" && u.Scheme != "https") || u.Host == "" || u.User != nil || strings.ContainsAny(address, "?#= ") {
		return "", fmt.Errorf("the %s endpoint is not a plain http or https URL; write it with no user or token, which goes in SharedAccessSignature", strings.ToLower(service))
	}
	return strings.TrimRight(u.String(), "/"), nil
}

// Address is a place among the blobs of any account.
type Address struct {
	Account string // the blob endpoint, which holds no secret
	Name    string // "container/path", where the path may be empty or a prefix

	sas   string
	azure bool // the host is Azure's own
}

// ParseAddress reads https://ACCOUNT.blob.core.windows.net/CONTAINER/PATH or
// abfss://CONTAINER@ACCOUNT.dfs.core.windows.net/PATH, with or without a SAS.
// On an emulator, the path starts with the account.
func ParseAddress(address string) (Address, error) {
	u, err := url.Parse(address)
	if err != nil || u.Host == "" {
		return Address{}, errors.New("the address is not a valid URL; write https://ACCOUNT.blob.core.windows.net/CONTAINER/PATH, with %25 for a %")
	}
	a := Address{Name: strings.TrimPrefix(u.Path, "/")}
	switch {
	case u.Scheme == "abfss" || u.Scheme == "abfs" || u.Scheme == "wasbs" || u.Scheme == "wasb":
		u.Scheme, a.Name = "https", u.User.Username()+"/"+a.Name
	case (u.Scheme != "https" && u.Scheme != "http") || u.User != nil:
		return Address{}, errors.New("a blob's address is https://ACCOUNT.blob.core.windows.net/CONTAINER/PATH or abfss://CONTAINER@ACCOUNT.dfs.core.windows.net/PATH")
	}
	a.Account = u.Scheme + "://" + u.Host
	if name, suffix, ok := splitHost(u.Host); ok {
		a.Account, a.azure = "https://"+name+".blob."+suffix, true
	} else if host := u.Hostname(); net.ParseIP(host) != nil || !strings.Contains(host, ".") {
		name, rest, _ := strings.Cut(a.Name, "/")
		a.Account, a.Name = a.Account+"/"+url.PathEscape(name), rest
	}
	if !strings.Contains(a.Name, "/") {
		a.Name += "/"
	}
	if err := storage.CheckContainer(a.container()); err != nil {
		return Address{}, fmt.Errorf("the address on %s names no valid container; Whorl reads only Azure Storage by URL, so download any other file first", u.Host)
	}
	a.sas, err = parseSAS(u.RawQuery)
	return a, err
}

// HasSAS reports whether the address carried a token, which must not be stored.
func (a Address) HasSAS() bool { return a.sas != "" }

// InAzure reports whether the host is one of Azure Storage's own.
func (a Address) InAzure() bool { return a.azure }

// String is the address without its SAS, in a form that ParseAddress reads.
func (a Address) String() string { return a.Account + (&url.URL{Path: "/" + a.Name}).EscapedPath() }

func (a Address) container() string {
	container, _, _ := strings.Cut(a.Name, "/")
	return container
}
