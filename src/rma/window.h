/* A window. */
#pragma once
