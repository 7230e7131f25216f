package usage

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"net/url"
	"time"

	"github.com/playshard/playshard/node/concurrency"
	peerv1 "github.com/playshard/playshard/proto/peer/v1"
	pb "github.com/playshard/playshard/proto/playshard/v1"
)

const (
	alertInterval = 24 * time.Hour
	postTimeout   = 10 * time.Second
)

// webhookClient follows no redirect, which could turn the post into a get and lose the alert silently.
var webhookClient = &http.Client{CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}

// Notifier posts each alert to a webhook, at most once a day for each space, and a budget's notice once a month.
type Notifier struct {
	Reader *Reader
	URL    string
	// FindUniverse returns a universe, or nil.
	FindUniverse func(id int64) *pb.Universe
	// IsActive returns true on one node at a time.
	IsActive func() bool
	// Interval is the time between checks for alerts, and between attempts of a failed post.
	Interval time.Duration
	Logger   *slog.Logger
}

// webhookBody is the body of a post. It contains no user-supplied text.
type webhookBody struct {
	Alert
	Universe int64  `json:"universe"`
	Scope    string `json:"scope"`
	// The alert as one line, under the field names that Slack and Discord read.
	Text    string `json:"text"`
	Content string `json:"content"`
}

// Run returns when ctx ends.
func (n Notifier) Run(ctx context.Context) {
	for concurrency.Sleep(ctx, n.Interval) {
		if !n.IsActive() {
			continue
		}
		spaces, _ := n.Reader.ListMeasured(ctx)
		for _, space := range spaces {
			if err := n.notifySpace(ctx, space); err != nil && ctx.Err() == nil {
				n.Logger.Warn("cannot post an alert to the webhook", "error", err)
				break
			}
		}
	}
}

func (n Notifier) notifySpace(ctx context.Context, space *peerv1.MeasuredSpace) error {
	now, universe := n.Reader.now(), n.FindUniverse(space.Universe.GetId())
	alerts := listBudgetAlerts(universe, space.Scope, now)
	if now.Sub(time.UnixMilli(space.LastMs)) <= time.Hour {
		var err *pb.Error
		if alerts, err = n.Reader.ListAlerts(ctx, GetSpace(space), universe); err != nil {
			return err
		}
	}
	for _, alert := range alerts {
		key := cmp.Or(alert.noticeKey, alert.Name)
		if !alert.isDue(time.UnixMilli(space.AlertedMs[key]), now) {
			continue
		}
		line := fmt.Sprintf("%s: %s in universe %d (%s). %s", alert.Level, alert.Name, space.Universe.Id, space.Scope, alert.Message)
		if err := n.postAlert(ctx, webhookBody{alert, space.Universe.Id, space.Scope.String(), line, line}); err != nil {
			return err
		}
		mergeMeasured(space, &peerv1.MeasuredSpace{AlertedMs: map[string]int64{key: now.UnixMilli()}})
		callAllNodes(ctx, n.Reader, historyTimeout, peerv1.UsageClient.RecordAlert, space)
	}
	return nil
}

func (a Alert) isDue(postedAt, now time.Time) bool {
	if a.noticeKey != "" {
		return postedAt.Before(a.noticeSince)
	}
	return now.Sub(postedAt) >= alertInterval
}

func (n Notifier) postAlert(ctx context.Context, body webhookBody) error {
	ctx, cancel := context.WithTimeout(ctx, postTimeout)
	defer cancel()
	encoded, err := json.Marshal(body)
	if err != nil {
		return err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, n.URL, bytes.NewReader(encoded))
	if err != nil {
		return stripURL(err)
	}
	request.Header.Set("Content-Type", "application/json")
	request.Close = true
	response, err := webhookClient.Do(request)
	if err != nil {
		return stripURL(err)
	}
	defer response.Body.Close()
	if response.StatusCode/100 != 2 {
		return fmt.Errorf("the webhook returned status %d, expected 2xx", response.StatusCode)
	}
	return nil
}

// stripURL keeps a webhook's address, which is usually its secret, out of the log.
func stripURL(err error) error {
	if wrapper, ok := errors.AsType[*url.Error](err); ok {
		return wrapper.Err
	}
	return err
}
