package publish

import (
	"context"

	"github.com/rollcall/rollcall/internal/forge"
	"github.com/rollcall/rollcall/verify"
)

// receiptContext returns the base of the context in which the receipts of one receiver's notifications are posted.
func receiptContext(receiver string) string { return "rollcall/notified-" + receiver }

// ReceiptWalk returns a walk that reads, for each of the commits, the receipt of a notification to a receiver.
func (p Poster) ReceiptWalk(commits []string, receiver string) *forge.StatusWalk[Status] {
	return p.walk(commits, receiptContext(receiver))
}

// PostReceipt records on a commit that a receiver has accepted a notification. The status is a success whatever the
// notification said, so that it blocks nothing.
func (p Poster) PostReceipt(ctx context.Context, commit, receiver, text string) error {
	return Converge(ctx, p.Retry, func() (bool, error) {
		if err := p.Forge.SpareWrite(); err != nil {
			return false, err
		}
		return false, p.Forge.CreateStatus(ctx, commit, p.newStatus(receiptContext(receiver), verify.Pass, text, "", p.RunURL))
	})
}
