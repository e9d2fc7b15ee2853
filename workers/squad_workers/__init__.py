"""squad's Celery worker. Run it with `squad worker` or `celery -A squad_workers worker`."""
