// Package redact keeps the value of a request header out of Caddy's logs.
//
// Caddy hides only a fixed list of headers, and copies a request for its access
// and error logs before any handler runs. It also logs requests that meet no
// handler of ours: those for another site, and those that it redirects to HTTPS.
// So the header is hidden where log entries are written. Caddy gives a module no
// way to do that, and this file therefore reaches into its private fields. No
// other code of the project does, and the request itself is never changed.
package redact

import (
	"errors"
	"fmt"
	"reflect"
	"slices"

	"github.com/caddyserver/caddy/v2"
	"github.com/caddyserver/caddy/v2/modules/caddyhttp"
	"go.uber.org/zap"
	"go.uber.org/zap/zapcore"
)

// requestLoggers are the modules of Caddy that log requests.
var requestLoggers = []caddy.ModuleID{"http", "http.handlers.reverse_proxy", "http.handlers.rewrite", "http.reverse_proxy.transport.fastcgi"}

// Header hides the header, given by its canonical name, in the logs of the config
// that ctx is provisioning. It fails if this version of Caddy is built differently.
func Header(ctx caddy.Context, name string) error {
	config, configErr := private[*caddy.Config](&ctx, "cfg")
	loaded, loadedErr := private[map[string][]caddy.Module](&ctx, "moduleInstances")
	if err := errors.Join(configErr, loadedErr); err != nil {
		return err
	}
	hide := secretNamed(name).hideIn

	// Modules that Caddy has yet to load will make their loggers from these cores.
	for _, log := range (*config).Logging.Logs {
		core, err := private[zapcore.Core](&log.BaseLog, "core")
		if err != nil {
			return err
		}
		*core = hide(*core)
	}

	// Those that it has loaded, or is loading now, have made theirs already.
	modules := ctx.Modules()
	for _, id := range requestLoggers {
		modules = append(modules, (*loaded)[string(id)]...)
	}
	var errs []error
	for _, module := range modules {
		if slices.Contains(requestLoggers, module.CaddyModule().ID) {
			errs = append(errs, wrapLogger(module, "logger", hide))
		}
		if app, ok := module.(*caddyhttp.App); ok {
			for _, server := range app.Servers {
				errs = append(errs, wrapLogger(server, "accessLogger", hide), wrapLogger(server, "errorLogger", hide))
			}
		}
	}
	return errors.Join(errs...)
}

func wrapLogger(owner any, field string, wrap func(zapcore.Core) zapcore.Core) error {
	logger, err := private[*zap.Logger](owner, field)
	if err == nil && *logger != nil {
		*logger = (*logger).WithOptions(zap.WrapCore(wrap))
	}
	return err
}

// private returns the address of a field of the struct that owner points to.
func private[T any](owner any, name string) (*T, error) {
	field := reflect.ValueOf(owner).Elem().FieldByName(name)
	if !field.IsValid() || field.Type() != reflect.TypeFor[T]() {
		return nil, fmt.Errorf("%T has no field %s of the type %v", owner, name, reflect.TypeFor[T]())
	}
	return (*T)(field.Addr().UnsafePointer()), nil
}
