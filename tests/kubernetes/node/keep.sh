#!/bin/sh
# Stands in for Pyroscope, under BusyBox's httpd: keeps the query and the body of each push.
head -c "$CONTENT_LENGTH" >/results/pushes/$$.body
echo "$QUERY_STRING" >/results/pushes/$$.query
printf 'Content-Length: 0\r\n\r\n'
