package main

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strconv"
	"time"

	"github.com/valkey-io/valkey-go"
	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/caddy-arcs/caddy-arcs/protocol/client"
)

var errRefused = errors.New("a call was refused")

func (s settings) url() string { return "http://" + s.address + "/default" }

// arcsClient gives each worker a session of its own, with the default settings.
func arcsClient(s settings) func(string) round {
	return func(user string) round {
		session, err := client.Begin(context.Background(), client.Config{URL: s.url(), User: user})
		check(err)
		return func(ctx context.Context) error {
			lease, err := session.Acquire(ctx, s.pool, client.Options{Capacity: &s.workers})
			if err != nil {
				return err
			}
			return lease.Release(ctx)
		}
	}
}

// httpClient makes single JSON calls, as a program would with only the standard library.
func httpClient(s settings) func(string) round {
	type call struct {
		Method, UserID string
		ResourceID     string `json:",omitempty"`
		Capacity       int    `json:",omitempty"`
	}
	web := &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: s.workers}, Timeout: time.Minute}
	post := func(c call) error {
		body, err := json.Marshal(c)
		check(err)
		response, err := web.Post(s.url(), "application/json", bytes.NewReader(body))
		if err != nil {
			return err
		}
		defer response.Body.Close()
		var result struct{ Success int }
		if err = json.NewDecoder(response.Body).Decode(&result); err == nil && result.Success != 1 {
			return errRefused
		}
		return err
	}
	return func(user string) round {
		check(post(call{Method: "Begin", UserID: user}))
		return func(context.Context) error {
			return errors.Join(post(call{"Bind", user, s.pool, s.workers}), post(call{"Release", user, s.pool, 0}))
		}
	}
}

// etcdClient gives each worker a key of its own, which spares etcd the counting that a capacity would need.
func etcdClient(s settings) func(string) round {
	etcd, err := clientv3.New(clientv3.Config{Endpoints: []string{"http://" + s.address}})
	check(err)
	return func(user string) round {
		lease, err := etcd.Grant(context.Background(), int64(24*time.Hour/time.Second))
		check(err)
		key := "locks/" + user
		return func(ctx context.Context) error {
			taken, err := etcd.Txn(ctx).If(clientv3.Compare(clientv3.CreateRevision(key), "=", 0)).
				Then(clientv3.OpPut(key, "", clientv3.WithLease(lease.ID))).Commit()
			if err != nil {
				return err
			}
			if !taken.Succeeded {
				return errRefused
			}
			_, err = etcd.Delete(ctx, key)
			return err
		}
	}
}

// valkeyClient is Valkey's own, which pipelines the calls of concurrent workers by itself.
func valkeyClient(s settings) func(string) round {
	server, err := valkey.NewClient(valkey.ClientOption{InitAddress: []string{s.address}, DisableCache: true})
	check(err)
	capacity := strconv.Itoa(s.workers)
	return func(user string) round {
		run := func(ctx context.Context, script string) error {
			result, err := server.Do(ctx, server.B().Evalsha().Sha1(script).Numkeys(1).Key(s.pool).Arg(user, capacity).Build()).AsInt64()
			if err == nil && result != 1 {
				return fmt.Errorf("%w: the script gave %d", errRefused, result)
			}
			return err
		}
		return func(ctx context.Context) error { return errors.Join(run(ctx, s.take), run(ctx, s.release)) }
	}
}
