package azure

import (
	"context"
	"crypto/rand"
	"fmt"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/container"

	"github.com/whorl-mr/whorl/internal/storage"
)

const (
	// scalerReport is the blob to which the scaler in deploy/azure writes why Azure refused it VMs.
	// It does so every minute while that lasts, so an older report than reportLife is history.
	scalerReport = "whorl-scaler/refused"
	reportLife   = 10 * time.Minute
)

// inspect uses only what the data roles allow. It passes over whatever it may not ask.
func (b blobs) inspect(ctx context.Context) []storage.Finding {
	findings := b.inspectDeletion(ctx)
	info, err := b.client.NewContainerClient(storage.Container).GetAccountInfo(ctx, nil)
	if err == nil && value(info.IsHierarchicalNamespaceEnabled) {
		findings = append(findings, storage.Finding{
			Name: "namespace", Detail: "the account has a hierarchical namespace, which keeps every job's folders after gc",
			Fix: "Give Whorl an account without a hierarchical namespace. Input can stay in this one, named by its abfss:// address.",
		})
	}
	if report, err := b.Stat(ctx, scalerReport); err == nil && time.Since(report.Modified) < reportLife {
		text, _ := storage.ReadAll(ctx, b, scalerReport) // the finding stands without it
		findings = append(findings, storage.Finding{
			Name: "scaler", Detail: fmt.Sprintf("Azure refuses more VMs: %.600s", text),
			Fix: "Compare the quota for spot cores ('az vm list-usage -l REGION -o table') with maxWorkers and vmSize, or deploy in another region.",
		})
	}
	return findings
}

// inspectDeletion deletes a blob and looks for what remains of it, since reading the account's settings takes a further role.
func (b blobs) inspectDeletion(ctx context.Context) []storage.Finding {
	name := storage.Container + "/doctor" + rand.Text()[:8]
	if _, err := b.Put(ctx, name, storage.PutOptions{}, storage.Bytes(nil)); err != nil || b.Delete(ctx, name, "") != nil {
		return nil
	}
	c, path := b.split(name)
	for _, remains := range []struct {
		setting, option string
		include         container.ListBlobsInclude
	}{
		{"versioning", "--enable-versioning", container.ListBlobsInclude{Versions: true}},
		{"soft delete", "--enable-delete-retention", container.ListBlobsInclude{Deleted: true}},
	} {
		page, err := c.NewListBlobsFlatPager(&container.ListBlobsFlatOptions{Prefix: &path, Include: remains.include}).NextPage(ctx)
		if err == nil && len(value(page.Segment).BlobItems) > 0 {
			return []storage.Finding{{
				Name: remains.setting, Detail: "deleted blobs are kept and billed, so every job's intermediate data is",
				Fix: "Give Whorl an account of its own, and run: az storage account blob-service-properties update -n ACCOUNT " + remains.option + " false",
			}}
		}
	}
	return nil
}
