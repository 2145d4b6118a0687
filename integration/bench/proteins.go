package main

import (
	"fmt"
	"io"
	"math"
	"math/rand/v2"
	"slices"
)

func (l *lab) alignProteins() trial {
	fasta := l.generated("proteins.fasta", max(l.scaled(600), 2), proteins)
	var peers []*entrant
	for _, function := range []string{"sw_striped_profile_sat", "sw_striped_profile_16", "sw_scan_profile_sat", "sw_scan_profile_16"} {
		peers = append(peers, parasailWith(function, fasta, "-m", "blosum62", "-o", "12", "-e", "1"))
	}
	const name = "Align, all pairs of 600 proteins"
	return trial{name: name, judge: pairScores, rows: []row{
		versus("align-proteins", name, wholeCommand, 2, embedded("Whorl", l.whorl("align", fasta)), peers...),
	}}
}

// aminoAcids holds each letter about as often as a hundred letters of a protein do.
const aminoAcids = "AAAAAAAACDDDDDEEEEEEEFFFFGGGGGGGHHIIIIIIKKKKKKLLLLLLLLLLMMNNNNPPPPPQQQQRRRRRRSSSSSSSTTTTTVVVVVVVWYYY"

// proteins writes n proteins in families of ten, which differ by substitutions and gaps. Their lengths are log-normal around 300.
func proteins(w io.Writer, r *rand.Rand, n int) {
	var ancestor string
	for i := range n {
		if i%10 == 0 {
			ancestor = letters(r, aminoAcids, 30+int(270*math.Exp(0.7*r.NormFloat64())))
		}
		protein := []byte(ancestor)
		for range r.IntN(len(protein)) {
			protein[r.IntN(len(protein))] = aminoAcids[r.IntN(len(aminoAcids))]
		}
		for range len(protein) / 50 {
			at := r.IntN(len(protein) - 8)
			protein = slices.Replace(protein, at, at+r.IntN(8), []byte(letters(r, aminoAcids, r.IntN(8)))...)
		}
		fmt.Fprintf(w, ">%d\n%s\n", i, protein)
	}
}
