package postgres

import (
	"encoding/binary"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgtype"
)

// statement has typed arguments, so the server need not be asked for their types.
type statement struct {
	sql       string
	arguments []argument
}

type argument struct {
	oid   uint32
	value []byte
}

func with(sql string, arguments ...argument) statement { return statement{sql, arguments} }

func bigint[N int | uint64](n N) argument {
	return argument{pgtype.Int8OID, binary.BigEndian.AppendUint64(nil, uint64(n))}
}

func text(s string) argument { return argument{pgtype.TextOID, []byte(s)} }

func bytea(data []byte) argument {
	if data == nil {
		data = []byte{} // not NULL
	}
	return argument{pgtype.ByteaOID, data}
}

func (s statement) addTo(batch *pgconn.Batch, table string) {
	values, oids := make([][]byte, len(s.arguments)), make([]uint32, len(s.arguments))
	for i, a := range s.arguments {
		values[i], oids[i] = a.value, a.oid
	}
	allBinary := []int16{pgtype.BinaryFormatCode}
	batch.ExecParams(withTable(s.sql, table), values, oids, allBinary, allBinary)
}
