package backup_test

import (
	"bytes"
	"errors"
	"fmt"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/caddy-arcs/caddy-arcs/arcs"
	"github.com/caddy-arcs/caddy-arcs/arcs/backup"
	"github.com/caddy-arcs/caddy-arcs/arcs/engine"
	"github.com/caddy-arcs/caddy-arcs/arcs/rules"
	"github.com/caddy-arcs/caddy-arcs/arcs/usage"
	"github.com/caddy-arcs/caddy-arcs/internal/testing/nodetest"
	"github.com/caddy-arcs/caddy-arcs/internal/testing/storetest"
)

// sibling starts another engine, on an empty store. The caller stops it.
func sibling(r *nodetest.Rig) *nodetest.Rig {
	other := &nodetest.Rig{T: r.T, Data: storetest.NewMemory()}
	other.Start()
	return other
}

// populate leaves a holder and two waiters at a gate, a current and an overdue
// program, and a user of another application.
func populate(r *nodetest.Rig) {
	r.Helper()
	draft, elsewhere := nodetest.Bind("program", "document", -1), nodetest.Begin("stranger", 0)
	draft.Given, draft.Data, elsewhere.Application = draft.Given|rules.GivenData, "draft", "other"
	r.Expect(rules.Success, nodetest.Begin("sleeper", 5), nodetest.Bind("sleeper", "bed", 1), elsewhere)
	time.Sleep(10 * time.Second)
	r.Expect(rules.Success, nodetest.Begin("program", 60), draft, nodetest.Enter("alice"))
	r.Expect(rules.Refused, nodetest.Queued("bob"), nodetest.Queued("carol"))
}

// contents describes Info and the queue of both applications.
func contents(r *nodetest.Rig) string {
	r.Helper()
	var text strings.Builder
	for _, application := range []string{nodetest.App, "other"} {
		report, err := r.Info(r.Context(), application, "", "")
		if err != nil {
			r.Fatal(err)
		}
		for user := range report.Users {
			fmt.Fprintln(&text, application, user)
		}
		for binding := range report.Bindings {
			fmt.Fprintln(&text, application, binding)
		}
		r.Inspect(application, func(v arcs.View) {
			for _, waiter := range v.PoolOf("seats").Members(rules.Waiting, 0, 10) {
				fmt.Fprintln(&text, application, waiter.User, "waits at", waiter.Position)
			}
		})
	}
	return text.String()
}

func expectContents(r *nodetest.Rig, want string) {
	r.Helper()
	if got := contents(r); got != want {
		r.Fatalf("the store has\n%s\nwant\n%s", got, want)
	}
}

// expectFence takes the number of a grant since an import that began at the given time.
func expectFence(r *nodetest.Rig, imported time.Time, grant uint64) {
	r.Helper()
	floor := uint64(imported.UnixMicro())
	r.Expect(rules.Success, nodetest.Begin("newcomer", 0))
	if result, err := r.Try(nodetest.Bind("newcomer", fmt.Sprint("new", grant), 1)); err != nil || result.Fence < floor || result.Fence%1000 != grant {
		r.Fatalf("a grant gave %+v, %v; want grant %d past %d", result, err, grant, floor)
	}
}

func TestImportGivesWhatWasExported(t *testing.T) {
	for name, snapshotBytes := range map[string]int{"replayed": 0, "from snapshots": 1} {
		t.Run(name, func(t *testing.T) {
			nodetest.WithRig(t, func(r *nodetest.Rig) {
				populate(r)
				want, history := contents(r), r.History(usage.FineStep)
				if strings.Count(want, "\n") != 9 || len(history) != 3 {
					t.Fatalf("the source has\n%s\nand %+v", want, history)
				}
				target := &nodetest.Rig{T: t, Data: storetest.NewMemory(), SnapshotBytes: snapshotBytes}
				target.Start()
				defer target.Stop()
				imported := time.Now()
				target.Restore(r.Export(""))
				for range 3 {
					expectContents(target, want)
					if got := target.History(usage.FineStep); !reflect.DeepEqual(got, history) {
						t.Fatalf("the usage is\n%+v, want\n%+v", got, history)
					}
					time.Sleep(5 * time.Second)
					target.Crash(time.Second)
				}
				expectFence(target, imported, 1)
				target.Expect(rules.Success, nodetest.End("alice"))
				target.Expect(rules.Refused, nodetest.Queued("carol"))
				target.Expect(rules.Success, nodetest.Queued("bob"))
				want = contents(target)
				target.Crash(time.Second)
				expectContents(target, want)
				expectFence(target, imported, 3)
			})
		})
	}
}

// Whoever has the secret can forge a ticket for any user's seat, which reading an export must not allow.
func TestExportLacksTheSecret(t *testing.T) {
	nodetest.WithRig(t, func(r *nodetest.Rig) {
		populate(r)
		secret, err := r.Secret(nodetest.App)
		nodetest.NoError(r.T, err)
		if strings.Contains(string(r.Export("")), secret) {
			r.Error("the export has the secret")
		}
		r.Crash(time.Second)
		if kept, _ := r.Secret(nodetest.App); kept != secret {
			r.Error("the store has lost it")
		}
	})
}

func TestOneApplicationIsExportedOrImported(t *testing.T) {
	nodetest.WithRig(t, func(r *nodetest.Rig) {
		populate(r)
		all := contents(r)
		split := strings.Index(all, "other ")
		for application, want := range map[string]string{nodetest.App: all[:split], "other": all[split:]} {
			for _, export := range []*backup.Backup{r.Read(r.Export(application), ""), r.Read(r.Export(""), application)} {
				if len(export.Applications) != 1 || export.Applications[application].Users == 0 {
					t.Errorf("a backup of %s has %+v", application, export.Applications)
				}
				target := sibling(r)
				if err := target.Import(export.Steps()); err != nil {
					t.Error(err)
				}
				got := contents(target)
				if target.Stop(); got != want {
					t.Errorf("an import of %s gives\n%s\nwant\n%s", application, got, want)
				}
			}
		}
		if _, err := backup.Read(bytes.NewReader(r.Export(nodetest.App)), "other"); !errors.Is(err, backup.ErrBadExport) {
			t.Errorf("asking for an application that the file lacks gave %v", err)
		}
	})
}

func TestEveryDamagedExportIsRefused(t *testing.T) {
	nodetest.WithRig(t, func(r *nodetest.Rig) {
		populate(r)
		file := r.Export("")
		refuse := func(how string, damaged []byte) {
			// Damage counts even where it is in another application than the one wanted.
			for _, application := range []string{"", "other"} {
				if _, err := backup.Read(bytes.NewReader(damaged), application); !errors.Is(err, backup.ErrBadExport) {
					t.Fatalf("a file %s gave %v", how, err)
				}
			}
		}
		for i := range file {
			refuse(fmt.Sprint("cut at ", i), file[:i])
			for _, flip := range []byte{1, 0x80, 0xff} {
				damaged := bytes.Clone(file)
				damaged[i] ^= flip
				refuse(fmt.Sprint("changed at ", i), damaged)
			}
		}
		refuse("with more after its end", append(bytes.Clone(file), '\n'))
	})
}

func TestImportRefusesAStoreInUse(t *testing.T) {
	closed := nodetest.Queued("waiter")
	closed.Capacity = 0
	for name, c := range map[string]arcs.Command{"a session": nodetest.Begin("program", 0), "a seat": nodetest.Enter("holder"), "a place": closed} {
		t.Run(name, func(t *testing.T) {
			nodetest.WithRig(t, func(r *nodetest.Rig) {
				populate(r)
				target := sibling(r)
				defer target.Stop()
				_, _ = target.Try(c) // What it leaves is compared below.
				want := contents(target)
				if err := target.Import(r.Read(r.Export(""), "").Steps()); !errors.Is(err, engine.ErrNotEmpty) {
					t.Fatalf("the import gave %v", err)
				}
				expectContents(target, want)
			})
		})
	}
}

func TestFailedImportLeavesAllOrNothing(t *testing.T) {
	// The export has a record for the time, and one for each application.
	const parts = 3
	for _, f := range []nodetest.Fault{nodetest.FailBefore, nodetest.FailAfter, nodetest.CrashBefore, nodetest.CrashAfter, nodetest.Hang} {
		for part := range parts {
			t.Run(fmt.Sprintf("fault %d at part %d", f, part), func(t *testing.T) {
				nodetest.WithRig(t, func(r *nodetest.Rig) {
					populate(r)
					all, file := contents(r), r.Export("")
					target := &nodetest.Rig{T: t, Data: storetest.NewMemory(), SnapshotBytes: 1}
					target.Start()
					defer target.Stop()
					target.Mu.Lock()
					target.FaultAt = func(int) nodetest.Fault {
						if target.Appends.CompareAndSwap(int64(part+1), 1000) {
							return f
						}
						return nodetest.NoFault
					}
					target.Mu.Unlock()
					if err := target.Import(r.Read(file, "").Steps()); !errors.Is(err, engine.ErrUnavailable) {
						t.Fatalf("the import gave %v", err)
					}

					want := ""
					if part == parts-1 && f != nodetest.FailBefore && f != nodetest.CrashBefore {
						want = all
					}
					if time.Sleep(nodetest.HangTime); !target.Disk.Crashed.Load() {
						expectContents(target, want)
					}
					target.Crash(time.Second)
					if expectContents(target, want); want == "" {
						target.Restore(file)
					}
					target.Crash(time.Second)
					expectContents(target, all)
				})
			})
		}
	}
}

func TestTrafficDuringAnImportIsNeverLost(t *testing.T) {
	for delay := time.Duration(0); delay < 4*nodetest.DiskLatency; delay += nodetest.DiskLatency / 4 {
		nodetest.WithRig(t, func(r *nodetest.Rig) {
			populate(r)
			target, export, outcome := sibling(r), r.Read(r.Export(""), ""), make(chan error)
			defer target.Stop()
			go func() { outcome <- target.Import(export.Steps()) }()
			time.Sleep(delay)
			target.Expect(rules.Success, nodetest.Begin("intruder", 0))

			err, got := <-outcome, contents(target)
			wantLines := 1
			if err == nil {
				wantLines += 9
			} else if !errors.Is(err, engine.ErrNotEmpty) && !errors.Is(err, engine.ErrInterrupted) {
				t.Fatal(err)
			}
			if strings.Count(got, "\n") != wantLines || !strings.Contains(got, "intruder") || delay == nodetest.DiskLatency/2 && err == nil {
				t.Fatalf("with a call after %v the import gave %v, and the store has\n%s", delay, err, got)
			}
			target.Crash(time.Second)
			expectContents(target, got)
		})
	}
}

func TestLeaseTimeGoesOnAfterAnImport(t *testing.T) {
	for name, ages := range map[string]struct{ source, target, wallStep time.Duration }{
		"as old":                 {},
		"into an older store":    {target: 3 * time.Hour},
		"into a younger store":   {source: 3 * time.Hour},
		"with the clock behind":  {source: time.Hour, wallStep: -48 * time.Hour},
		"long after it was made": {wallStep: 1000 * time.Hour},
	} {
		for _, restart := range []bool{false, true} {
			t.Run(fmt.Sprint(name, ", restart ", restart), func(t *testing.T) {
				nodetest.WithRig(t, func(r *nodetest.Rig) {
					target := sibling(r)
					defer target.Stop()
					target.WallStep.Store(int64(ages.wallStep))
					time.Sleep(ages.target)
					target.Expect(rules.NoSuchUser, nodetest.CheckIn("nobody"))
					source := sibling(r)
					time.Sleep(ages.source)
					populate(source)
					time.Sleep(50 * time.Second)
					file := source.Export("")
					source.Stop()
					if ages.source > 0 {
						target.Stop()
						target.Data = storetest.NewMemory()
						target.Start()
					}

					if target.Restore(file); restart {
						target.Crash(time.Hour)
					}
					target.Expect(rules.Success, nodetest.Begin("rival", 0), nodetest.Bind("rival", "bed", 1))
					time.Sleep(59 * time.Second)
					target.Expect(rules.Refused, nodetest.Bind("rival", "document", 1), nodetest.Bind("rival", "seats", 1))
					time.Sleep(2 * time.Second)
					target.Expect(rules.Success, nodetest.Bind("rival", "document", 1), nodetest.Bind("rival", "seats", 1))
				})
			})
		}
	}
}

func TestImportKeepsTheStoresOwnHistoryAndFences(t *testing.T) {
	nodetest.WithRig(t, func(r *nodetest.Rig) {
		use := func(rivals ...string) {
			r.Expect(rules.Success, nodetest.Enter("alice"))
			for _, rival := range rivals {
				r.Expect(rules.Refused, nodetest.Enter(rival))
			}
			r.Expect(rules.Success, nodetest.End("alice"))
		}
		use("bob")
		time.Sleep(time.Hour)
		use("carol", "dave")
		file := r.Export("")
		use("erin")
		time.Sleep(time.Hour)
		use("frank")

		// The backup is of this very store, so nothing in it is news.
		hours, fine := r.History(time.Hour), r.History(usage.FineStep)
		var imported time.Time
		for range 2 {
			imported = time.Now()
			r.Restore(file)
			if got := r.History(time.Hour); !reflect.DeepEqual(got, hours) {
				t.Fatalf("the hours are\n%+v, want\n%+v", got, hours)
			}
			if got := r.History(usage.FineStep); !reflect.DeepEqual(got, fine) {
				t.Fatalf("the fine rows are\n%+v, want\n%+v", got, fine)
			}
			r.Crash(time.Second)
		}
		expectFence(r, imported, 1)
	})
}

func TestARestoredBackupIssuesNoFenceAgain(t *testing.T) {
	nodetest.WithRig(t, func(r *nodetest.Rig) {
		populate(r)
		file := r.Export("")
		highest := map[string]uint64{}
		grant := func(on *nodetest.Rig) {
			for _, application := range []string{nodetest.App, "begun after the backup"} {
				session, lock := nodetest.Begin("writer", 0), nodetest.Bind("writer", "ledger", 1)
				session.Application, lock.Application = application, application
				on.Expect(rules.Success, session)
				result, err := on.Try(lock)
				if err != nil || result.Fence <= highest[application] || result.Fence >= 1<<53 {
					t.Fatalf("%s: got %+v, %v after the fence %d", application, result, err, highest[application])
				}
				highest[application] = result.Fence
			}
		}
		grant(r)
		for range 2 {
			time.Sleep(time.Second)
			target := &nodetest.Rig{T: t, Data: storetest.NewMemory(), SnapshotBytes: 1}
			target.Start()
			target.Restore(file)
			target.Expect(rules.Success, nodetest.Begin("someone", 0))
			time.Sleep(5 * time.Second)
			target.Crash(time.Second)
			grant(target)
			target.Stop()
		}
	})
}

func TestExportWorksWhileTheStoreFails(t *testing.T) {
	nodetest.WithRig(t, func(r *nodetest.Rig) {
		populate(r)
		want, target := contents(r), sibling(r)
		defer target.Stop()
		r.SetFault(nodetest.FailBefore)
		r.ExpectError(engine.ErrUnavailable, nodetest.Begin("late", 0))
		target.Restore(r.Export(""))
		expectContents(target, want)
	})
}
