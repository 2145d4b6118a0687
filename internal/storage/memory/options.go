package memory

import "time"

// Options describe an account. The zero value is instant and faultless.
type Options struct {
	Seed      uint64
	Local     bool // see storage.Store.Local
	Watch     bool // its stores have storage.Store.Watch
	Latency   Latency
	Bandwidth Bandwidth
	Rates     Rates
	Faults    Faults
}

// Latency is the mean round trip of a call, which takes effect half way.
type Latency struct {
	Blob, Table, Queue time.Duration
	// Jitter spreads each trip evenly over this fraction of the mean, either way.
	Jitter float64
	// Tail is the share of calls that take between half a second and five seconds instead.
	Tail float64
}

// Bandwidth limits the bytes a second of blobs, rows and messages. Zero is no limit.
type Bandwidth struct {
	// Connection is the speed of one call. An upload uses several connections, as the Azure driver's does.
	Connection float64
	// Machine is shared by the calls of one store, in each direction.
	Machine float64
	// Ingress and Egress are shared by all calls into and out of the account.
	Ingress, Egress float64
	// Weight, if set, says how many bytes each byte of a blob stands for.
	// It lets a simulation move terabytes without holding them.
	Weight func(blob string) int64
}

// Rates are the most operations a second, in bursts of up to a second's worth;
// past them a call gives ErrTransient. Zero is no limit. A query or a batch
// costs its partition one operation per row.
type Rates struct{ Partition, Queue, Account float64 }

// AzureRates are Azure's documented scalability targets.
var AzureRates = Rates{Partition: 2000, Queue: 2000, Account: 20000}

// Faults are chances from 0 to 1.
type Faults struct {
	Before float64 // a call fails without effect
	After  float64 // a call takes effect and loses its reply; a Get breaks part way
	// Late is the chance that a write fails, and takes effect up to five seconds later: often after its retry.
	// With any such chance, a write whose caller stops waiting takes effect too.
	Late      float64
	Lose      float64 // a sent message or a notification vanishes
	Duplicate float64 // a sent message is stored twice
	Redeliver float64 // a received message is not hidden
}

// Injected counts the faults that have happened. Its fields are those of Faults, and the calls that met an outage.
type Injected struct{ Before, After, Late, Lose, Duplicate, Redeliver, Outage int }
