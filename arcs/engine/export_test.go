package engine_test

import (
	"bytes"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/caddy-arcs/caddy-arcs/arcs"
	"github.com/caddy-arcs/caddy-arcs/arcs/engine"
	"github.com/caddy-arcs/caddy-arcs/arcs/usage"
	"github.com/caddy-arcs/caddy-arcs/internal/testing/storetest"
)

// sibling starts another engine, on an empty store. The caller stops it.
func (r *rig) sibling() *rig {
	other := &rig{T: r.T, data: storetest.NewMemory()}
	other.start()
	return other
}

func queueing(user string) arcs.Command {
	c := enter(user)
	c.Queue = true
	return c
}

// populate leaves a holder and two waiters at a gate, a current and an overdue
// program, and a user of another application.
func (r *rig) populate() {
	r.Helper()
	draft, elsewhere := bind("program", "document", -1), begin("stranger", 0)
	draft.Given, draft.Data, elsewhere.Application = draft.Given|arcs.GivenData, "draft", "other"
	r.expect(arcs.Success, begin("sleeper", 5), bind("sleeper", "bed", 1), elsewhere)
	time.Sleep(10 * time.Second)
	r.expect(arcs.Success, begin("program", 60), draft, enter("alice"))
	r.expect(arcs.Refused, queueing("bob"), queueing("carol"))
}

func (r *rig) export(application string) []byte {
	r.Helper()
	var file bytes.Buffer
	if err := r.Export(&file, application); err != nil {
		r.Fatal(err)
	}
	return file.Bytes()
}

func (r *rig) read(file []byte, application string) *engine.Backup {
	r.Helper()
	backup, err := engine.ReadExport(bytes.NewReader(file), application)
	if err != nil {
		r.Fatal(err)
	}
	return backup
}

func (r *rig) restore(file []byte) {
	r.Helper()
	if err := r.Import(r.read(file, "")); err != nil {
		r.Fatal(err)
	}
}

// contents describes Info and the queue of both applications.
func (r *rig) contents() string {
	r.Helper()
	var text strings.Builder
	for _, application := range []string{app, "other"} {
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
			for _, waiter := range v.Members("seats", arcs.Waiting, 0, 10) {
				fmt.Fprintln(&text, application, waiter.User, "waits at", waiter.Position)
			}
		})
	}
	return text.String()
}

func (r *rig) expectContents(want string) {
	r.Helper()
	if got := r.contents(); got != want {
		r.Fatalf("the store has\n%s\nwant\n%s", got, want)
	}
}

// expectFence takes the number of a grant since an import that began at the given time.
func (r *rig) expectFence(imported time.Time, grant uint64) {
	r.Helper()
	floor := uint64(imported.UnixMicro())
	r.expect(arcs.Success, begin("newcomer", 0))
	if result, err := r.try(bind("newcomer", fmt.Sprint("new", grant), 1)); err != nil || result.Fence < floor || result.Fence%1000 != grant {
		r.Fatalf("a grant gave %+v, %v; want grant %d past %d", result, err, grant, floor)
	}
}

// history leaves out the time full, which runs on.
func (r *rig) history(step time.Duration) (reports []usage.Report) {
	r.Inspect(app, func(v arcs.View) { reports = slices.Collect(v.Usage("", step)) })
	for _, report := range reports {
		for i := range report.Rows {
			report.Rows[i].Full = 0
		}
	}
	return reports
}

func TestImportGivesWhatWasExported(t *testing.T) {
	for name, snapshotBytes := range map[string]int{"replayed": 0, "from snapshots": 1} {
		t.Run(name, func(t *testing.T) {
			withRig(t, func(r *rig) {
				r.populate()
				want, history := r.contents(), r.history(usage.FineStep)
				if strings.Count(want, "\n") != 9 || len(history) != 3 {
					t.Fatalf("the source has\n%s\nand %+v", want, history)
				}
				target := &rig{T: t, data: storetest.NewMemory(), snapshotBytes: snapshotBytes}
				target.start()
				defer target.stop()
				imported := time.Now()
				target.restore(r.export(""))
				for range 3 {
					target.expectContents(want)
					if got := target.history(usage.FineStep); !reflect.DeepEqual(got, history) {
						t.Fatalf("the usage is\n%+v, want\n%+v", got, history)
					}
					time.Sleep(5 * time.Second)
					target.crash(time.Second)
				}
				target.expectFence(imported, 1)
				target.expect(arcs.Success, end("alice"))
				target.expect(arcs.Refused, queueing("carol"))
				target.expect(arcs.Success, queueing("bob"))
				want = target.contents()
				target.crash(time.Second)
				target.expectContents(want)
				target.expectFence(imported, 3)
			})
		})
	}
}

func TestOneApplicationIsExportedOrImported(t *testing.T) {
	withRig(t, func(r *rig) {
		r.populate()
		all := r.contents()
		split := strings.Index(all, "other ")
		for application, want := range map[string]string{app: all[:split], "other": all[split:]} {
			for _, backup := range []*engine.Backup{r.read(r.export(application), ""), r.read(r.export(""), application)} {
				if len(backup.Applications) != 1 || backup.Applications[application].Users == 0 {
					t.Errorf("a backup of %s has %+v", application, backup.Applications)
				}
				target := r.sibling()
				if err := target.Import(backup); err != nil {
					t.Error(err)
				}
				got := target.contents()
				if target.stop(); got != want {
					t.Errorf("an import of %s gives\n%s\nwant\n%s", application, got, want)
				}
			}
		}
		if _, err := engine.ReadExport(bytes.NewReader(r.export(app)), "other"); !errors.Is(err, engine.ErrBadExport) {
			t.Errorf("asking for an application that the file lacks gave %v", err)
		}
	})
}

func TestEveryDamagedExportIsRefused(t *testing.T) {
	withRig(t, func(r *rig) {
		r.populate()
		file := r.export("")
		refuse := func(how string, damaged []byte) {
			// Damage counts even where it is in another application than the one wanted.
			for _, application := range []string{"", "other"} {
				if _, err := engine.ReadExport(bytes.NewReader(damaged), application); !errors.Is(err, engine.ErrBadExport) {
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
	closed := queueing("waiter")
	closed.Capacity = 0
	for name, c := range map[string]arcs.Command{"a session": begin("program", 0), "a seat": enter("holder"), "a place": closed} {
		t.Run(name, func(t *testing.T) {
			withRig(t, func(r *rig) {
				r.populate()
				target := r.sibling()
				defer target.stop()
				_, _ = target.try(c) // What it leaves is compared below.
				want := target.contents()
				if err := target.Import(r.read(r.export(""), "")); !errors.Is(err, engine.ErrNotEmpty) {
					t.Fatalf("the import gave %v", err)
				}
				target.expectContents(want)
			})
		})
	}
}

func TestFailedImportLeavesAllOrNothing(t *testing.T) {
	// The export has a record for the time, and one for each application.
	const parts = 3
	for _, f := range []fault{failBefore, failAfter, crashBefore, crashAfter, hang} {
		for part := range parts {
			t.Run(fmt.Sprintf("fault %d at part %d", f, part), func(t *testing.T) {
				withRig(t, func(r *rig) {
					r.populate()
					all, file := r.contents(), r.export("")
					target := &rig{T: t, data: storetest.NewMemory(), snapshotBytes: 1}
					target.start()
					defer target.stop()
					target.mu.Lock()
					target.faultAt = func(int) fault {
						if target.appends.CompareAndSwap(int64(part+1), 1000) {
							return f
						}
						return none
					}
					target.mu.Unlock()
					if err := target.Import(r.read(file, "")); !errors.Is(err, engine.ErrUnavailable) {
						t.Fatalf("the import gave %v", err)
					}

					want := ""
					if part == parts-1 && f != failBefore && f != crashBefore {
						want = all
					}
					if time.Sleep(hangTime); !target.disk.crashed.Load() {
						target.expectContents(want)
					}
					target.crash(time.Second)
					if target.expectContents(want); want == "" {
						target.restore(file)
					}
					target.crash(time.Second)
					target.expectContents(all)
				})
			})
		}
	}
}

func TestTrafficDuringAnImportIsNeverLost(t *testing.T) {
	for delay := time.Duration(0); delay < 4*diskLatency; delay += diskLatency / 4 {
		withRig(t, func(r *rig) {
			r.populate()
			target, backup, outcome := r.sibling(), r.read(r.export(""), ""), make(chan error)
			defer target.stop()
			go func() { outcome <- target.Import(backup) }()
			time.Sleep(delay)
			target.expect(arcs.Success, begin("intruder", 0))

			err, got := <-outcome, target.contents()
			wantLines := 1
			if err == nil {
				wantLines += 9
			} else if !errors.Is(err, engine.ErrNotEmpty) && !errors.Is(err, engine.ErrInterrupted) {
				t.Fatal(err)
			}
			if strings.Count(got, "\n") != wantLines || !strings.Contains(got, "intruder") || delay == diskLatency/2 && err == nil {
				t.Fatalf("with a call after %v the import gave %v, and the store has\n%s", delay, err, got)
			}
			target.crash(time.Second)
			target.expectContents(got)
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
				withRig(t, func(r *rig) {
					target := r.sibling()
					defer target.stop()
					target.wallStep.Store(int64(ages.wallStep))
					time.Sleep(ages.target)
					target.expect(arcs.NoSuchUser, checkIn("nobody"))
					source := r.sibling()
					time.Sleep(ages.source)
					source.populate()
					time.Sleep(50 * time.Second)
					file := source.export("")
					source.stop()
					if ages.source > 0 {
						target.stop()
						target.data = storetest.NewMemory()
						target.start()
					}

					if target.restore(file); restart {
						target.crash(time.Hour)
					}
					target.expect(arcs.Success, begin("rival", 0), bind("rival", "bed", 1))
					time.Sleep(59 * time.Second)
					target.expect(arcs.Refused, bind("rival", "document", 1), bind("rival", "seats", 1))
					time.Sleep(2 * time.Second)
					target.expect(arcs.Success, bind("rival", "document", 1), bind("rival", "seats", 1))
				})
			})
		}
	}
}

func TestImportKeepsTheStoresOwnHistoryAndFences(t *testing.T) {
	withRig(t, func(r *rig) {
		use := func(rivals ...string) {
			r.expect(arcs.Success, enter("alice"))
			for _, rival := range rivals {
				r.expect(arcs.Refused, enter(rival))
			}
			r.expect(arcs.Success, end("alice"))
		}
		use("bob")
		time.Sleep(time.Hour)
		use("carol", "dave")
		file := r.export("")
		use("erin")
		time.Sleep(time.Hour)
		use("frank")

		// The backup is of this very store, so nothing in it is news.
		hours, fine := r.history(time.Hour), r.history(usage.FineStep)
		var imported time.Time
		for range 2 {
			imported = time.Now()
			r.restore(file)
			if got := r.history(time.Hour); !reflect.DeepEqual(got, hours) {
				t.Fatalf("the hours are\n%+v, want\n%+v", got, hours)
			}
			if got := r.history(usage.FineStep); !reflect.DeepEqual(got, fine) {
				t.Fatalf("the fine rows are\n%+v, want\n%+v", got, fine)
			}
			r.crash(time.Second)
		}
		r.expectFence(imported, 1)
	})
}

func TestARestoredBackupIssuesNoFenceAgain(t *testing.T) {
	withRig(t, func(r *rig) {
		r.populate()
		file := r.export("")
		highest := map[string]uint64{}
		grant := func(on *rig) {
			for _, application := range []string{app, "begun after the backup"} {
				session, lock := begin("writer", 0), bind("writer", "ledger", 1)
				session.Application, lock.Application = application, application
				on.expect(arcs.Success, session)
				result, err := on.try(lock)
				if err != nil || result.Fence <= highest[application] || result.Fence >= 1<<53 {
					t.Fatalf("%s: got %+v, %v after the fence %d", application, result, err, highest[application])
				}
				highest[application] = result.Fence
			}
		}
		grant(r)
		for range 2 {
			time.Sleep(time.Second)
			target := &rig{T: t, data: storetest.NewMemory(), snapshotBytes: 1}
			target.start()
			target.restore(file)
			target.expect(arcs.Success, begin("someone", 0))
			time.Sleep(5 * time.Second)
			target.crash(time.Second)
			grant(target)
			target.stop()
		}
	})
}

func TestExportWorksWhileTheStoreFails(t *testing.T) {
	withRig(t, func(r *rig) {
		r.populate()
		want, target := r.contents(), r.sibling()
		defer target.stop()
		r.setFault(failBefore)
		r.expectError(engine.ErrUnavailable, begin("late", 0))
		target.restore(r.export(""))
		target.expectContents(want)
	})
}
