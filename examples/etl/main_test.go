package main

import (
	"strings"
	"testing"

	"github.com/whorl-mr/whorl"
	"github.com/whorl-mr/whorl/whorltest"
)

// asParquet converts orders from CSV.
func asParquet(t *testing.T, text string) string {
	return whorltest.Run(t, whorl.NewJob("convert", func(p *whorl.Plan, _ whorl.NoFlags) error {
		whorl.Write(p, whorl.CSV[order](p))
		return nil
	}), whorltest.Case{Files: map[string]string{"in.csv": text}, Format: "parquet", Quick: true}).Output
}

func TestETL(t *testing.T) {
	got := whorltest.Run(t, whorl.NewJob("etl", plan), whorltest.Case{
		Files: map[string]string{
			"o": asParquet(t, `order_id,customer_id,ts,day,amount,discount,version
1,7,2026-03-01 09:00:00,2026-03-01,11.00,0.10,2
1,7,2026-03-01 09:00:00,2026-03-01,10.00,0.10,1
2,0,2026-03-01 10:00:00,2026-03-01,20.00,0.00,1
3,7,2026-03-02 09:00:00,2026-03-02,,0.00,1
4,,2026-03-02 10:00:00,2026-03-02,5.00,0.00,1
5,8,2026-03-02 11:00:00,2026-03-02,5.00,0.00,1
`),
			"c": "customer_id,name,country\n0,Ada,NA\n7,Bo,NA\n",
			"e": strings.Repeat(`{"order_id":1,"type":"click"}`+"\n", 2) + `{"order_id":3,"type":"refund"}` + "\n" + `{"order_id":9,"type":"click"}`,
		},
		Inputs: []string{"orders=o", "customers=c", "events=e"},
		Format: "csv",
	})
	for name, want := range map[string]string{
		"orders/day=2026-03-02": "order_id,customer_id,country,ts,net,clicks,refunds\n3,7,\"NA\",2026-03-02T09:00:00.000,,0,1\n",
		"daily":                 "country,day,orders,net,clicks,refunds\n\"NA\",2026-03-01,2,29.9000,2,0\n\"NA\",2026-03-02,1,0.0000,0,1\n",
		"top":                   "customer_id,country,net\n0,\"NA\",20.0000\n7,\"NA\",9.9000\n",
	} {
		if got.Outputs[name] != want {
			t.Errorf("%s is\n%s", name, got.Outputs[name])
		}
	}
}
