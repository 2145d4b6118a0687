package main

import (
	"encoding/json"
	"errors"
	"io"
	"runtime"
	"strconv"
	"strings"

	"github.com/whorl-mr/whorl/examples/als/fit"
)

// alsRow is a user or an item, with its ratings and the places of their other ends.
type alsRow struct {
	id      uint32
	others  []int32
	ratings []float64
}

type rating struct {
	ids   [2]uint32
	value float64
}

type ratingList struct {
	ratings []rating
	err     error
}

func parseRatings(chunk string) (list ratingList) {
	list.ratings = make([]rating, 0, strings.Count(chunk, "\n"))
	for line := range strings.Lines(strings.TrimPrefix(chunk, "user,item,rating\n")) {
		userText, rest, _ := strings.Cut(strings.TrimSuffix(line, "\n"), ",")
		itemText, valueText, _ := strings.Cut(rest, ",")
		user, userErr := strconv.Atoi(userText)
		item, itemErr := strconv.Atoi(itemText)
		value, err := strconv.ParseFloat(valueText, 64)
		if err := errors.Join(userErr, itemErr, err); err != nil {
			return ratingList{err: err}
		}
		list.ratings = append(list.ratings, rating{[2]uint32{uint32(user), uint32(item)}, value})
	}
	return list
}

// als has the example's defaults and its kernel.
func als(chunks []string, w io.Writer) error {
	const rank, lambda, iterations = 16, 0.1, 10
	var rows [2][]alsRow
	var factors [2][]float64
	places := [2]map[uint32]int32{{}, {}}
	for _, list := range inParallel(chunks, parseRatings) {
		if list.err != nil {
			return list.err
		}
		for _, r := range list.ratings {
			var at [2]int32
			for s, id := range r.ids {
				place, known := places[s][id]
				if !known {
					place = int32(len(rows[s]))
					places[s][id], rows[s] = place, append(rows[s], alsRow{id: id})
				}
				at[s] = place
			}
			for s, place := range at {
				row := &rows[s][place]
				row.others, row.ratings = append(row.others, at[1-s]), append(row.ratings, r.value)
			}
		}
	}
	for s := range factors {
		factors[s] = make([]float64, rank*len(rows[s]))
	}
	for i, item := range rows[1] {
		fit.Guess(factors[1][i*rank:][:rank], item.id)
	}
	var cores []int
	for core := range runtime.GOMAXPROCS(0) {
		cores = append(cores, core)
	}
	for half := range 2 * iterations {
		s := half % 2
		inParallel(cores, func(core int) (squares float64) {
			solver := fit.NewSolver(rank, lambda)
			for i := core; i < len(rows[s]); i += len(cores) {
				squares += solver.Solve(factors[s][i*rank:][:rank], factors[1-s], rows[s][i].others, rows[s][i].ratings)
			}
			return squares
		})
	}
	out := json.NewEncoder(w)
	for s, side := range []string{"user", "item"} {
		for i, row := range rows[s] {
			line := struct {
				Side   string
				ID     uint32
				Factor []float64
			}{side, row.id, factors[s][i*rank:][:rank]}
			if err := out.Encode(line); err != nil {
				return err
			}
		}
	}
	return nil
}
