#!/bin/sh
echo "$1 squared is $(($1 * $1))"
